// Runs builds on a cluster's nodes. A disk is in the blob store before its build returns.
#pragma once

#include "build/builder.h"
#include "cluster/replica/cluster_fleet.h"

namespace airlock::cluster {

class RemoteBuilder final : public build::Builder {
 public:
  RemoteBuilder(ClusterFleet& nodes, ArtifactStore& artifacts) : nodes_(nodes), artifacts_(artifacts) {}

  Task<bool> has_upload(TenantId tenant, std::string name) override;
  Task<node::Storage::Pin> put_upload(TenantId tenant, std::string name, http::BodySource body) override;
  Task<GuestProfile> inspect_image(TenantId tenant, std::string reference, build::Logins logins) override;
  Task<build::BuildResult> build(TenantId tenant, build::Plan plan, Resources resources,
                                 build::Log& log) override;
  Task<> export_disk(TenantId tenant, Digest disk, json::object description, build::Writer write) override;
  Task<build::ImportedTemplate> import_disk(TenantId tenant, http::BodySource body) override;
  // The usage of the blob stores.
  Task<std::vector<build::Usage>> usage() override;
  Task<std::uint64_t> prune() override;

 private:
  RemoteNode& node_for(const TenantId& tenant);
  Task<bool> all_members_support_layers();
  Task<wire::Sources> sources_of(const TenantId& tenant, const build::Plan& plan);

  ClusterFleet& nodes_;
  ArtifactStore& artifacts_;
};

}  // namespace airlock::cluster
