// Builds on a cluster's nodes. A disk is in the blob store by the time that anyone hears of it.
#pragma once

#include "build/builder.h"
#include "cluster/nodes.h"

namespace airlock::cluster {

class RemoteBuilder final : public build::Builder {
 public:
  RemoteBuilder(Nodes& nodes, Archive& archive) : nodes_(nodes), archive_(archive) {}

  Task<bool> has_upload(TenantId tenant, std::string name) override;
  Task<node::Storage::Pin> put_upload(TenantId tenant, std::string name, http::Body body) override;
  Task<build::Built> build(TenantId tenant, build::Plan plan, Resources resources, build::Log& log) override;
  Task<> export_disk(TenantId tenant, Digest disk, json::object description, build::Writer write) override;
  Task<build::Imported> import_disk(TenantId tenant, http::Body body) override;
  // Of the blob stores.
  Task<std::vector<build::Usage>> usage() override;
  Task<std::uint64_t> prune() override;

 private:
  RemoteNode& node_for(const TenantId& tenant);
  Task<wire::Sources> sources_of(const TenantId& tenant, const build::Plan& plan);

  Nodes& nodes_;
  Archive& archive_;
};

}  // namespace airlock::cluster
