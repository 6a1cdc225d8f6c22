#include "backup/pinned_store.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "backup/archive_format.h"
#include "backup/live_disk.h"
#include "backup/scratch_space.h"
#include "base/failpoint.h"
#include "image/layer_map.h"
#include "vmm/vmm.h"

namespace airlock::backup {
namespace {

using PinnedFiles = std::map<std::string, std::shared_ptr<const PinnedFile>>;

std::optional<Fd> open_if_present(const fs::path& path) {
  try {
    return Fd::open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::not_found) return std::nullopt;
    throw;
  }
}

// Opens the files that never change. Each is opened only once, however often it is asked for.
class FileOpener {
 public:
  explicit FileOpener(fs::path store) : store_(std::move(store)) {}

  // Returns false if the file does not exist.
  bool add_file(const std::string& path, PinnedFiles& files) {
    auto& known = by_path_[path];
    if (!known) known = open(path);
    if (known) files[path] = known;
    return known != nullptr;
  }

  // A listing is reused too. If a record still refers to the snapshot, its deletion had not begun at the
  // time.
  bool add_snapshot(const std::string& directory, PinnedFiles& files) {
    auto& listed = by_directory_[directory];
    std::error_code error;
    if (listed.empty()) {
      for (fs::directory_iterator at(store_ / directory, error), end; !error && at != end;
           at.increment(error)) {
        const std::string path = directory + "/" + at->path().filename().string();
        if (is_store_path(path)) add_file(path, listed);
      }
    }
    if (error && error != std::errc::no_such_file_or_directory)
      throw os_error("list " + (store_ / directory).string(), error.value());
    files.insert(listed.begin(), listed.end());
    return !listed.empty();
  }

  // The file must have been added.
  const std::vector<Digest>& lower_layers_of(const std::string& path) {
    if (!lower_layers_.contains(path))
      lower_layers_.emplace(path, image::lower_layers_of(by_path_.at(path)->fd));
    return lower_layers_.at(path);
  }

 private:
  std::shared_ptr<const PinnedFile> open(const std::string& path) {
    auto file = open_if_present(store_ / path);
    if (!file) return nullptr;
    struct stat status{};
    check(::fstat(file->get(), &status), "inspect " + path);
    auto& shared = by_inode_[{status.st_dev, status.st_ino}];
    const std::int64_t modified_at = modification_time(*file);
    if (!shared) shared = std::make_shared<const PinnedFile>(PinnedFile{*std::move(file), modified_at});
    return shared;
  }

  fs::path store_;
  PinnedFiles by_path_;
  std::map<std::string, std::vector<Digest>> lower_layers_;
  std::map<std::string, PinnedFiles> by_directory_;
  std::map<std::pair<dev_t, ino_t>, std::shared_ptr<const PinnedFile>> by_inode_;
};

PinnedStore pin_files(const fs::path& store, const store::StoredArtifacts& artifacts, FileOpener& opener) {
  PinnedStore pinned;
  const auto require_file = [&](const std::string& path) {
    if (!opener.add_file(path, pinned.files)) pinned.missing.push_back(path);
  };
  opener.add_file(kGuestAuthorityFile, pinned.files);
  for (const Digest& disk : artifacts.template_disks) {
    const std::string top = "images/" + disk.str();
    require_file(top);
    if (!pinned.files.contains(top)) continue;
    try {
      for (const Digest& layer : opener.lower_layers_of(top)) require_file("images/" + layer.str());
    } catch (const Error& error) {
      if (error.code() != ErrorCode::conflict) throw;
      pinned.missing.push_back("the lower layers of " + top);
    }
  }
  for (const SnapshotId& snapshot : artifacts.snapshots) {
    const std::string directory = "snapshots/" + snapshot.str();
    if (!opener.add_snapshot(directory, pinned.files)) pinned.missing.push_back(directory);
  }
  for (const auto& [sandbox, vm] : artifacts.vms) {
    const std::string directory = "vms/" + vm.str() + "/";
    require_file(directory + vmm::file::kTemplateDisk);
    for (size_t number = 1; opener.add_file(directory + vmm::file::layer(number), pinned.files);) ++number;
    opener.add_file(directory + "egress", pinned.files);
    const std::string path = directory + vmm::file::kDisk;
    if (auto disk = open_if_present(store / path)) {
      pinned.disks.push_back({sandbox, vm, path, *std::move(disk)});
    } else {
      pinned.missing.push_back(path);
    }
  }
  for (const VolumeId& volume : artifacts.volumes) {
    const std::string path = "volumes/" + volume.str();
    if (auto disk = open_if_present(store / path)) {
      pinned.volumes.push_back({path, *std::move(disk)});
    } else {
      pinned.missing.push_back(path);
    }
  }
  return pinned;
}

}  // namespace

PinnedStore PinnedStore::capture(const fs::path& store, store::BackupSource& records) {
  FileOpener opener(store);
  pin_files(store, records.artifacts(), opener);
  failpoint("older files pinned");
  require_scratch_space(store, fs::file_size(store / kDatabaseFile));
  PinnedStore pinned;
  std::int64_t format = 0;
  Fd database = records.copy(new_scratch_path(store), [&] {
    format = records.format();
    pinned = pin_files(store, records.artifacts(), opener);
  });
  pinned.database = std::move(database);
  pinned.database_format = format;
  return pinned;
}

}  // namespace airlock::backup
