// Stores the snapshots of sandboxes. Each is a directory that appears atomically, never changes, and depends
// on no other. It has hard links to the files that it shares with a template.
#pragma once

#include <mutex>
#include <set>

#include "async/condition.h"
#include "node/disk/storage.h"
#include "node/snapshot/manifest.h"
#include "node/vm/vm.h"

namespace airlock::node {

// A verified snapshot. It is not deleted while this object is held.
struct OpenSnapshot {
  VmSourceFiles origin;
  SnapshotPlatform platform;
  std::string names;
  // Keeps the unpacked memory on disk, so that VMs which start later map the same file.
  std::shared_ptr<const fs::path> flat;
};

// A link takes no space, but is safe only if the guest will not run again while the snapshot exists.
enum class DiskTransfer : bool { copy, link };

class SnapshotStore {
 public:
  // A snapshot that is being written. The destructor deletes its files unless it has been committed.
  class StagedSnapshot {
   public:
    explicit StagedSnapshot(fs::path directory) : directory_(std::move(directory)) {}
    StagedSnapshot(const StagedSnapshot&) = delete;
    StagedSnapshot& operator=(const StagedSnapshot&) = delete;
    ~StagedSnapshot();

    // These block. Only add_disk() needs the VM to be paused.
    void add_disk(const fs::path& vm_directory, DiskTransfer how) const;
    void add_memory(const fs::path& vm_directory, std::string_view names,
                    const std::optional<SnapshotId>& similar = {}) const;

   private:
    friend SnapshotStore;
    fs::path directory_;
  };

  SnapshotStore(Storage& storage, const VmEnvironment& vm_environment)
      : storage_(storage),
        host_(vm_environment.platform),
        earlier_formats_(vm_environment.driver.traits().earlier_formats),
        tasks_(vm_environment.tasks) {}

  // Throws if the filesystem cannot store a guest's memory.
  Task<> require_exact_holes();
  [[nodiscard]] StagedSnapshot stage(const SnapshotId& id) const;
  // Checksums the files into the manifest, and renames the snapshot into place.
  Task<> commit(const StagedSnapshot& staged, Manifest manifest, Durability durability);

  // Throws ErrorCode::conflict, naming the origin's label, if the snapshot is damaged or its memory cannot be
  // restored on this host.
  Task<std::shared_ptr<const OpenSnapshot>> open(SnapshotOrigin origin);

  Task<> discard(SnapshotId id);
  Task<> keep_only(std::set<SnapshotId> kept);

 private:
  // Exists while anything uses the snapshot or its unpacked memory.
  struct Usage {
    async::Mutex lock;
    std::map<SnapshotContents, std::weak_ptr<const OpenSnapshot>> opened;
    std::weak_ptr<const fs::path> flat;
  };

  std::shared_ptr<Usage> usage_of(const SnapshotId& id);
  [[nodiscard]] fs::path directory_of(const SnapshotId& id) const { return storage_.snapshots() / id.str(); }
  StoredFile describe(const fs::path& path);
  Manifest verify_all_but_memory(const SnapshotOrigin& origin);
  void verify_file(const SnapshotOrigin& origin, const std::string& name, const StoredFile& expected);
  Task<std::shared_ptr<const fs::path>> flatten(std::shared_ptr<Usage> usage, fs::path directory);

  Storage& storage_;
  SnapshotPlatform host_;
  std::vector<std::string> earlier_formats_;
  std::shared_ptr<async::TaskScope> tasks_;
  std::optional<bool> exact_holes_;
  std::map<SnapshotId, std::weak_ptr<Usage>> usages_;
  async::Condition one_closed_;

  // Many snapshots share a base, so a base's checksum is cached for as long as the file is unchanged.
  std::mutex bases_mutex_;
  std::map<std::string, std::string> base_checksums_;
};

}  // namespace airlock::node
