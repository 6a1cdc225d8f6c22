// The lifecycle operations on an existing sandbox, as every API sees them.
//
// Each call finds only that tenant's sandboxes, and throws ErrorCode::not_found for one that has ended.
#pragma once

#include "control/sandbox/registry.h"

namespace airlock::control {

struct ConnectResult {
  store::Sandbox sandbox;
  bool woken;
};

class Sandboxes {
 public:
  Sandboxes(Services& services, SandboxRegistry& registry, Snapshots& snapshots)
      : services_(services), registry_(registry), snapshots_(snapshots) {}

  Task<store::Sandbox> get(TenantId tenant, SandboxId id);
  Task<std::vector<store::Sandbox>> list(TenantId tenant, store::SandboxQuery query);
  // These two cover those tenants' sandboxes together.
  Task<std::vector<store::Listed<store::Sandbox>>> search(std::vector<TenantId> tenants,
                                                          std::set<State> states, store::SandboxFilter filter,
                                                          store::PageRequest page);
  Task<store::StateCounts> count(std::vector<TenantId> tenants, std::set<State> states,
                                 store::SandboxFilter filter);
  // Works for any sandbox whose record is still stored.
  Task<store::Lineage> lineage(TenantId tenant, SandboxId id);

  Task<> set_lifetime(TenantId tenant, SandboxId id, std::chrono::seconds from_now, Deadline rule);
  Task<> set_retention(TenantId tenant, SandboxId id, std::chrono::seconds retention);
  Task<> pause(TenantId tenant, SandboxId id);
  Task<> suspend(TenantId tenant, SandboxId id, SuspendRequest request);
  Task<store::Sandbox> wake(TenantId tenant, SandboxId id, WakeRequest request);
  // Wakes the sandbox for as long as traffic to it would.
  Task<> wake_with_default_lifetime(TenantId tenant, SandboxId id, node::SnapshotContents contents);
  // Wakes the sandbox if necessary. The deadline of a running sandbox is only ever extended.
  Task<ConnectResult> connect(TenantId tenant, SandboxId id, WakeRequest request);
  Task<store::Snapshot> snapshot(TenantId tenant, SandboxId id, std::optional<TemplateName> name,
                                 node::SnapshotContents contents);
  Task<store::Sandbox> roll_back(TenantId tenant, SandboxId id, std::string snapshot,
                                 node::SnapshotContents contents,
                                 std::optional<std::chrono::seconds> lifetime);
  Task<> remove(TenantId tenant, SandboxId id);

 private:
  Services& services_;
  SandboxRegistry& registry_;
  Snapshots& snapshots_;
  store::Database& database_ = services_.database;
};

}  // namespace airlock::control
