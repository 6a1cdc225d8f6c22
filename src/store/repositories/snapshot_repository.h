// The snapshots that users can list. Each call that removes records returns their ids, so that the caller can
// discard the files.
#pragma once

#include "store/repositories/repository.h"
#include "store/search.h"

namespace airlock::store {

class SnapshotRepository : public Repository {
 public:
  using Repository::Repository;

  // If the name is in use, the snapshot gets the same template id, and replaces a snapshot with the same tag.
  // A rolling snapshot replaces its sandbox's oldest ones, down to `rolling_kept`.
  Task<std::vector<SnapshotId>> put(Snapshot record, std::int64_t rolling_kept);
  Task<std::vector<SnapshotId>> erase_named(TenantId tenant, std::string name_or_template_id);
  Task<std::vector<SnapshotId>> erase(TenantId tenant, SnapshotId id);
  // Erases the rolling snapshots of sandboxes that were deleted or forgotten.
  Task<std::vector<SnapshotId>> erase_orphaned_rolling();
  Task<std::vector<SnapshotId>> ids_on(NodeId node);
  Task<std::vector<Snapshot>> list(TenantId tenant, SnapshotQuery query);
  // Sorts by creation or by name.
  Task<std::vector<Listed<Snapshot>>> search(TenantId tenant, SnapshotFilter filter, PageRequest page);
  Task<std::int64_t> count(TenantId tenant, SnapshotFilter filter);
};

}  // namespace airlock::store
