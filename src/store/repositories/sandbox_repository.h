// Sandboxes, and the operations that have changed them.
#pragma once

#include "store/group_commit.h"
#include "store/repositories/repository.h"
#include "store/search.h"

namespace airlock::store {

class SandboxRepository : public Repository {
 public:
  using Repository::Repository;

  // Writes the sandbox and its latest operation in one transaction. Throws ErrorCode::conflict if the stored
  // epoch is higher, or if another replica now owns the sandbox.
  Task<> save(Sandbox sandbox, Operation operation);
  // The same, but cheaper, if only the state has changed since this operation last saved the record.
  Task<> save_state(Sandbox sandbox, Operation operation);
  // Records that the sandbox is about to get a VM on its node. `check`, if set, is given the usage of the
  // tenant's other sandboxes, and may throw. Throws ErrorCode::already_exists if a new sandbox's name is
  // taken.
  Task<> record_start(Sandbox sandbox, std::function<void(const QuotaUsage&)> check);
  Task<> require_free_name(Sandbox sandbox);
  Task<QuotaUsage> quota_usage(TenantId tenant);
  Task<std::optional<Sandbox>> find(TenantId tenant, SandboxId id);
  // The records from these two have no `token_seed`, so they are only for display.
  Task<std::vector<Sandbox>> list(TenantId tenant, SandboxQuery query);
  Task<std::vector<Listed<Sandbox>>> search(TenantId tenant, std::set<State> states, SandboxFilter filter,
                                            PageRequest page);
  // Has an entry for each of the states.
  Task<StateCounts> count(TenantId tenant, std::set<State> states, SandboxFilter filter);
  // The latest operations that have ended, oldest first.
  Task<std::vector<Operation>> latest_operations(TenantId tenant, SandboxId sandbox, std::int64_t limit);
  // The sandboxes of all tenants on that node that are neither deleted nor failed.
  Task<std::vector<Sandbox>> unfinished_on(NodeId node);
  Task<std::vector<Sandbox>> with_vm_on(NodeId node);
  // Those of the candidates that have a VM on that node, or may be getting one.
  Task<std::set<SandboxId>> expected_on(NodeId node, std::set<SandboxId> candidates);
  Task<> erase(SandboxId id);
  // Marks a failed sandbox as deleted. Returns false if it had not failed.
  Task<bool> delete_failed(TenantId tenant, SandboxId id, Operation operation);
  Task<> erase_ended_before(Time time);

 private:
  GroupCommit saves_{connections_};
};

}  // namespace airlock::store
