// Creates sandboxes: from a template, from a snapshot, or by forking another sandbox.
#pragma once

#include "control/sandbox/registry.h"
#include "control/templates/templates.h"
#include "control/volumes/volumes.h"

namespace airlock::control {

// The metadata key that pins a sandbox to a region, for clients that have no field for the region.
inline constexpr const char* kRegionKey = "airlock.region";

struct CreateRequest {
  // The name or id of a template or a snapshot. OnDemandTemplates also takes an image.
  std::string from_template;
  node::SnapshotContents contents = node::SnapshotContents::disk_and_memory;
  store::LifecycleRules rules;
  store::Ingress ingress;
  std::optional<std::uint32_t> cpus;
  std::optional<std::uint32_t> memory_mib;
  std::optional<std::uint32_t> disk_mib;
  Variables metadata;
  Variables env;
  // A policy document. The default denies everything.
  json::object policy;
  // These three are as in store::Sandbox.
  std::string name;
  std::set<std::string> non_string_metadata;
  std::string region;
  std::vector<MountRequest> volumes;
};

// A create that has been validated and has its id. Nothing has been stored or started yet.
struct CreatePlan {
  store::Sandbox record;
  std::shared_ptr<const DecryptedPolicy> policy;
  std::optional<node::SnapshotOrigin> origin;
  bool worth_pooling = false;
};

struct CreateResult {
  store::Sandbox sandbox;
  node::StartSource source;
};

using ForkResult = std::variant<Error, store::Sandbox>;

class SandboxFactory {
 public:
  SandboxFactory(Services& services, SandboxRegistry& registry, Templates& templates, Snapshots& snapshots,
                 Volumes& volumes)
      : services_(services),
        registry_(registry),
        templates_(templates),
        snapshots_(snapshots),
        volumes_(volumes) {}

  // Resolves the template, checks limits and quotas, and resolves the policy.
  Task<CreatePlan> plan(store::Key key, CreateRequest request);
  // What a sandbox of that template would have.
  Task<node::VmConfig> vm_config_for(TenantId tenant, std::string template_name);
  // Returns when the sandbox is running. On failure nothing of it is left.
  Task<CreateResult> create(CreatePlan plan);
  // One capture serves all the children, and each child starts or fails by itself.
  Task<std::vector<ForkResult>> fork(store::Key key, SandboxId id, std::int64_t count,
                                     std::chrono::seconds lifetime);

 private:
  Services& services_;
  SandboxRegistry& registry_;
  Templates& templates_;
  Snapshots& snapshots_;
  Volumes& volumes_;
  store::Database& database_ = services_.database;
  Fleet& fleet_ = services_.fleet;
};

}  // namespace airlock::control
