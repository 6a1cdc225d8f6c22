// The records of one instant, together with every file that they refer to.
//
// The server deletes a file only after it has committed a record that no longer refers to the file. So the
// files are opened under the database's write lock, and the open descriptors keep their data from then on.
// Most files are opened before the lock is taken, so that the server waits only for the newest.
#pragma once

#include <map>
#include <memory>

#include "base/fd.h"
#include "store/backup_source.h"

namespace airlock::backup {

// A file that is not expected to change. Hard links share one.
struct PinnedFile {
  Fd fd;
  std::int64_t modified_at;
};

struct PinnedDisk {
  SandboxId sandbox;
  VmId vm;
  std::string path;
  Fd fd;
};

struct PinnedVolume {
  std::string path;
  Fd fd;
};

// All paths are relative to the store.
struct PinnedStore {
  // Blocks.
  static PinnedStore capture(const fs::path& store, store::BackupSource& records);

  Fd database;
  std::int64_t database_format = 0;
  std::map<std::string, std::shared_ptr<const PinnedFile>> files;
  // The disks of running and paused sandboxes.
  std::vector<PinnedDisk> disks;
  std::vector<PinnedVolume> volumes;
  // What a record refers to, but does not exist.
  std::vector<std::string> missing;
};

}  // namespace airlock::backup
