// The family tree of sandboxes and snapshots. A fork's parent is its source, a snapshot's parent is its
// sandbox, and a sandbox that was started from a snapshot has that snapshot. A record that is gone splits its
// tree.
#pragma once

#include "store/repositories/repository.h"

namespace airlock::store {

using RelativeId = std::variant<SandboxId, SnapshotId>;

struct Relative {
  RelativeId id;
  // Unset unless the parent is in the same Lineage.
  std::optional<RelativeId> parent;
  // A snapshot's is NAME:TAG. Empty if there is none.
  std::string name;
  // Only for a sandbox.
  std::optional<State> state;
  Time created_at;
};

struct Lineage {
  // Oldest first. They form one tree.
  std::vector<Relative> relatives;
  bool truncated = false;
};

inline constexpr size_t kMaxAncestors = 100;
inline constexpr size_t kMaxRelatives = 500;

class LineageRepository : public Repository {
 public:
  using Repository::Repository;

  // Takes the sandbox's ancestors first, then its descendants, and then its ancestors' other descendants, up
  // to the limits. Has no relatives if the tenant has no such sandbox.
  Task<Lineage> find(TenantId tenant, SandboxId sandbox);
};

}  // namespace airlock::store
