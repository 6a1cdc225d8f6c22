// Reads a single host's SQLite files for a backup, from another process than the server's.
//
// Nothing is migrated, so the SQL here must work on every format that has been released. Every call blocks.
#pragma once

#include <set>

#include "base/id.h"
#include "store/sqlite/sqlite.h"

namespace airlock::store {

// The files of a node that the records refer to, and that cannot be made again.
struct StoredArtifacts {
  std::set<Digest> template_disks;
  std::set<SnapshotId> snapshots;
  std::map<SandboxId, VmId> vms;
  std::set<VolumeId> volumes;
};

class BackupSource {
 public:
  // Throws for a database from a later release, which may refer to other files.
  explicit BackupSource(fs::path database);

  std::int64_t format();
  StoredArtifacts artifacts();
  // The id of an operation on that sandbox's VM that has begun and not ended.
  std::optional<std::string> pending_operation(const SandboxId& sandbox, const VmId& vm);

  // Copies the database as it is during `while_locked`. The server cannot commit until that function returns,
  // and waits for at most 5 s. The copy has no name, and uses the path `scratch` only for a moment.
  Fd copy(const fs::path& scratch, const std::function<void()>& while_locked);

 private:
  fs::path path_;
  Sqlite connection_;
};

// Copies any SQLite file as it is at one instant, without delaying its writer.
Fd copy_sqlite_file(const fs::path& path, const fs::path& scratch);

}  // namespace airlock::store
