#include "node/snapshot/snapshot_store.h"

#include <sys/stat.h>

#include "base/failpoint.h"
#include "base/files.h"
#include "crypto/checksum.h"
#include "node/snapshot/memory_diff.h"
#include "vmm/vmm.h"

namespace airlock::node {
namespace {

using stored::kManifest;

Error damaged(const SnapshotOrigin& origin, std::string_view file, std::string_view how) {
  const bool disk_is_usable = file != kManifest && file != stored::kDisk && !is_layer_name(file);
  return {ErrorCode::conflict,
          fmt::format("{} is damaged: its file {}: {}{}", origin.label, in_quotes(file), how,
                      disk_is_usable ? "; `memory: false` boots it from its disk" : "")};
}

// An error such as a shortage of descriptors does not mean that the snapshot is damaged.
template <class Read>
auto reading_stored(const SnapshotOrigin& origin, std::string_view file, Read read) {
  try {
    return read();
  } catch (const std::exception& exception) {
    const Error error = as_error(exception);
    if (error.code() == ErrorCode::exhausted) throw;
    if (error.code() == ErrorCode::unsupported)
      throw Error(ErrorCode::conflict, origin.label + " " + error.what());
    throw damaged(origin, file, error.code() == ErrorCode::not_found ? "it is missing" : error.what());
  }
}

// If there is no space to copy a suspended sandbox's disk, the guest boots on the stored disk itself. The
// marker is written first. After a failed boot it prevents the changed disk from being reported as damaged,
// or from being restored with the old memory.
bool boot_in_place_if_short_of_space(const fs::path& directory) {
  if (allocated_bytes(directory / stored::kDisk) + DiskReserve::kLowWaterMark <=
      fs::space(directory).available)
    return false;
  require_disk_space(directory, "a sandbox");
  replace_file(directory / stored::kBooted, "");
  return true;
}

Task<> remove_quietly(fs::path path) {
  co_await async::offload_bulk([&] { fs::remove(path); });
}

}  // namespace

SnapshotStore::StagedSnapshot::~StagedSnapshot() {
  std::error_code ignored;
  fs::remove_all(directory_, ignored);
}

void SnapshotStore::StagedSnapshot::add_disk(const fs::path& vm_directory, DiskTransfer how) const {
  fs::create_directory(directory_);
  link_layers(layers_in(vm_directory / "ro"), directory_);
  if (how == DiskTransfer::link)
    return link_or_copy(vm_directory / vmm::file::kDisk, directory_ / stored::kDisk);
  copy_sparse(vm_directory / vmm::file::kDisk, directory_ / stored::kDisk, 0444);
}

void SnapshotStore::StagedSnapshot::add_memory(const fs::path& vm_directory, std::string_view names,
                                               const std::optional<SnapshotId>& similar) const {
  link_or_copy(vm_directory / stored::kBase, directory_ / stored::kBase);
  copy_sparse(vm_directory / vmm::file::kSavedState, directory_ / stored::kState, 0444);
  pack_memory(vm_directory, directory_, similar ? directory_.parent_path() / similar->str() : fs::path());
  write_at(create_sparse(directory_ / stored::kNames, 0, 0444), names, 0);
}

Task<> SnapshotStore::require_exact_holes() {
  if (!exact_holes_)
    exact_holes_ = co_await async::offload([&] { return keeps_exact_holes(storage_.unpacked()); });
  if (exact_holes_ == true) co_return;
  throw Error(
      ErrorCode::unsupported,
      "memory cannot be saved on the data directory's filesystem, which does not keep 4 KiB holes as they "
      "are written; use ext4, XFS or btrfs, or `memory: false`");
}

SnapshotStore::StagedSnapshot SnapshotStore::stage(const SnapshotId& id) const {
  return StagedSnapshot(directory_of(id).string() + ".draft");
}

StoredFile SnapshotStore::describe(const fs::path& path) {
  const Fd file = Fd::open(path, O_RDONLY);
  struct stat status{};
  check(::fstat(file.get(), &status), "measure " + path.string());
  const auto size = static_cast<std::uint64_t>(status.st_size);
  if (is_layer_name(path.filename().native())) return {size};
  if (path.filename() != stored::kBase) return {size, checksum_of_pages(file)};
  const std::scoped_lock lock(bases_mutex_);
  std::string& known =
      base_checksums_[fmt::format("{} {} {}", status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec)];
  if (known.empty()) known = checksum_of_pages(file);
  return {size, known};
}

Task<> SnapshotStore::commit(const StagedSnapshot& staged, Manifest manifest, Durability durability) {
  co_await async::offload_bulk([&] {
    for (const auto& entry : fs::directory_iterator(staged.directory_))
      manifest.files[entry.path().filename()] = describe(entry.path());
    write_at(create_sparse(staged.directory_ / kManifest, 0, 0444), manifest.text(), 0);
    if (durability == Durability::durable) {
      for (const auto& entry : fs::directory_iterator(staged.directory_)) sync_path(entry.path());
      sync_path(staged.directory_);
    }
    failpoint("snapshot written");
    fs::rename(staged.directory_, directory_of(manifest.id));
    if (durability == Durability::durable) sync_path(storage_.snapshots());
  });
  // Caches the size now, so that no create has to measure the snapshot for a quota check.
  co_await storage_.bytes_of({.snapshots = {manifest.id}});
}

Manifest SnapshotStore::verify_all_but_memory(const SnapshotOrigin& origin) {
  const fs::path directory = directory_of(origin.id);
  Manifest manifest =
      reading_stored(origin, kManifest, [&] { return Manifest::parse(read_file(directory / kManifest)); });
  if (manifest.id != origin.id) throw damaged(origin, kManifest, "it belongs to another snapshot");
  // A failed boot in place may have changed the disk, which then no longer matches the memory.
  const bool booted = fs::exists(directory / stored::kBooted);
  if (booted && origin.contents == SnapshotContents::disk) manifest.files.erase(stored::kDisk);
  if (origin.contents == SnapshotContents::disk_and_memory) {
    auto problem =
        manifest.needs ? manifest.needs->incompatibility_with(host_, earlier_formats_) : "none was saved";
    if (booted && describe(directory / stored::kDisk) != manifest.files[stored::kDisk])
      problem = "its disk has been booted since";
    if (problem) {
      throw Error(
          ErrorCode::conflict,
          fmt::format("the memory of {} cannot be restored here: {}; `memory: false` boots it from its disk",
                      origin.label, *problem));
    }
  }
  for (const auto& [name, expected] : manifest.files) {
    if (origin.contents == SnapshotContents::disk && name != stored::kDisk && !is_layer_name(name)) continue;
    if (name != stored::kMemory) verify_file(origin, name, expected);
  }
  return manifest;
}

void SnapshotStore::verify_file(const SnapshotOrigin& origin, const std::string& name,
                                const StoredFile& expected) {
  const StoredFile found =
      reading_stored(origin, name, [&] { return describe(directory_of(origin.id) / name); });
  if (found != expected)
    throw damaged(origin, name, found.size == expected.size ? "its checksum differs" : "its size differs");
}

std::shared_ptr<SnapshotStore::Usage> SnapshotStore::usage_of(const SnapshotId& id) {
  std::erase_if(usages_, [](const auto& each) { return each.second.expired(); });
  auto current = usages_[id].lock();
  if (!current) usages_[id] = current = std::make_shared<Usage>();
  return current;
}

Task<std::shared_ptr<const fs::path>> SnapshotStore::flatten(std::shared_ptr<Usage> usage,
                                                             fs::path directory) {
  if (auto flat = usage->flat.lock()) co_return flat;
  const auto remove = [usage, tasks = tasks_](const fs::path* path) mutable {
    // If the node has closed, the file stays until the next start empties its directory.
    tasks->spawn("removing an unpacked memory file", remove_quietly(*std::unique_ptr<const fs::path>(path)));
    usage.reset();
  };
  const std::shared_ptr<const fs::path> flat(new fs::path(storage_.unpacked() / random_id_text()), remove);
  co_await async::offload_bulk([&] {
    require_disk_space(storage_.unpacked(), "a sandbox");
    unpack_memory(directory, *flat);
  });
  usage->flat = flat;
  failpoint("memory unpacked");
  co_return flat;
}

Task<std::shared_ptr<const OpenSnapshot>> SnapshotStore::open(SnapshotOrigin origin) {
  const auto usage = usage_of(origin.id);
  const auto lock = co_await usage->lock.lock();
  if (auto opened = usage->opened[origin.contents].lock()) co_return opened;

  const fs::path directory = directory_of(origin.id);
  const Manifest manifest = co_await async::offload_bulk([&] { return verify_all_but_memory(origin); });
  OpenSnapshot result{.platform = host_};
  bool in_place = false;
  if (origin.contents == SnapshotContents::disk) {
    BootFiles boot = storage_.boot_files(co_await async::offload([&] { return layers_in(directory); }));
    boot.disk = directory / stored::kDisk;
    boot.in_place = in_place = origin.is_last_use && co_await async::offload([&] {
                                 return boot_in_place_if_short_of_space(directory);
                               });
    result.origin = std::move(boot);
  } else {
    result.platform = manifest.needs.value_or(host_);
    result.names = co_await async::offload([&] { return read_file(directory / stored::kNames); });
    // Both read the whole memory, so they run together. Damage can make the unpacking fail too, so the
    // verification's error comes first.
    std::optional<std::shared_ptr<const fs::path>> flat;
    std::optional<Error> not_unpacked;
    const auto unpack = [&]() -> Task<> {
      not_unpacked = co_await async::attempt(async::store_result(flatten(usage, directory), flat));
    };
    const auto verify = [&] { verify_file(origin, stored::kMemory, manifest.files.at(stored::kMemory)); };
    co_await async::both(async::offload_bulk(verify), unpack());
    if (not_unpacked) not_unpacked->rethrow();
    result.flat = async::take_result(flat);
    result.origin = SnapshotFiles{directory, *result.flat};
  }
  // A deleter lives as long as any weak pointer does, and `Usage` holds one. The deleter must therefore drop
  // its reference explicitly.
  const auto close = [this, in_place, directory, held = usage](const OpenSnapshot* opened) mutable {
    std::default_delete<const OpenSnapshot>()(opened);
    // A boot in place writes to the snapshot's disk.
    if (in_place) storage_.forget_size(directory);
    held.reset();
    one_closed_.notify_all();
  };
  const std::shared_ptr<const OpenSnapshot> opened(new OpenSnapshot(std::move(result)), close);
  usage->opened[origin.contents] = opened;
  co_return opened;
}

Task<> SnapshotStore::discard(SnapshotId id) {
  const auto usage = usage_of(id);
  const auto lock = co_await usage->lock.lock();
  co_await one_closed_.until([&] {
    return std::ranges::all_of(usage->opened, [](const auto& each) { return each.second.expired(); });
  });
  failpoint("discarding a snapshot");
  co_await async::offload_bulk([&] { fs::remove_all(directory_of(id)); });
  storage_.forget_size(directory_of(id));
}

Task<> SnapshotStore::keep_only(std::set<SnapshotId> kept) {
  co_await async::offload_bulk([&] {
    for (const auto& entry : fs::directory_iterator(storage_.snapshots())) {
      const auto id = SnapshotId::parse(entry.path().filename().native());
      if (!id || !kept.contains(*id)) fs::remove_all(entry.path());
    }
  });
}

}  // namespace airlock::node
