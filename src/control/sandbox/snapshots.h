// The snapshots that users can list, start sandboxes from, and roll back to.
#pragma once

#include "base/template_name.h"
#include "control/sandbox/live_sandbox.h"

namespace airlock::control {

// "team/name:tag", or "id:tag" for one with no name.
std::string reference_to(const store::Snapshot& snapshot);

// The origin includes the memory if the snapshot has one and `wanted` asks for it.
node::SnapshotOrigin origin_in(const store::Snapshot& snapshot, node::SnapshotContents wanted);

class Snapshots {
 public:
  explicit Snapshots(Services& services)
      : database_(services.database), fleet_(services.fleet), failover_(services.failover) {}

  Task<store::Snapshot> take(LiveSandbox& source, std::optional<TemplateName> name,
                             node::SnapshotContents contents);
  Task<> take_rolling(LiveSandbox& source);

  // Finds a snapshot by its name, or by its id in either API.
  Task<std::optional<store::Snapshot>> find(TenantId tenant, TemplateName name);
  Task<std::vector<store::Snapshot>> list(TenantId tenant, store::SnapshotQuery query);
  Task<std::vector<store::Listed<store::Snapshot>>> search(TenantId tenant, store::SnapshotFilter filter,
                                                           store::PageRequest page);
  Task<std::int64_t> count(TenantId tenant, store::SnapshotFilter filter);

  // Removes the snapshots of that name under every tag. Returns false if there are none.
  Task<bool> remove(TenantId tenant, std::string name_or_id);
  Task<bool> remove_one(TenantId tenant, SnapshotId id);
  Task<> drop_orphaned_rolling();

  // Removes the files of a snapshot that has no record. If that fails, the next start removes them.
  Task<> discard(SnapshotId id, NodeId node = unplaced());

 private:
  Task<> capture_and_record(LiveSandbox& source, store::Snapshot& snapshot);

  store::Database& database_;
  Fleet& fleet_;
  Failover& failover_;
};

}  // namespace airlock::control
