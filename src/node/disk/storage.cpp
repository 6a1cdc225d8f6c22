#include "node/disk/storage.h"

#include "base/files.h"
#include "crypto/digest.h"
#include "image/blank_disk.h"
#include "image/initramfs.h"
#include "image/layer_map.h"
#include "vmm/vmm.h"

namespace airlock::node {

namespace {

// Measures a disk file or a snapshot directory. Returns nothing if it does not exist yet.
std::optional<std::uint64_t> measure_artifact(const fs::path& path) {
  std::error_code gone;
  if (!fs::exists(path, gone)) return std::nullopt;
  if (!fs::is_directory(path, gone)) return allocated_bytes(path);
  std::uint64_t bytes = 0;
  for (fs::directory_iterator at(path, gone), end; at != end; at.increment(gone)) {
    const fs::path& file = at->path();
    const bool comes_from_template =
        is_layer_name(file.filename().native()) || file.filename() == stored::kBase;
    if (!comes_from_template || fs::hard_link_count(file, gone) == 1) bytes += allocated_bytes(file);
  }
  return bytes;
}

}  // namespace

Storage::Storage(fs::path root, const image::BaseAssets& base_assets)
    : root_(std::move(root)), base_assets_(base_assets) {
  for (const fs::path& directory :
       {vms(), snapshots(), volumes(), unpacked(), cache(), images(), steps(), blobs(), temp_dir()})
    fs::create_directories(directory);
  // The directories themselves stay, because on a full disk they could not be made again.
  for (const fs::path& directory : {unpacked(), temp_dir()}) {
    for (const fs::path& leftover : fs::directory_iterator(directory)) fs::remove_all(leftover);
  }
  for (const image::File& file : {base_assets.kernel, base_assets.modules, base_assets.base_disk}) {
    if (fs::exists(image(file.digest))) continue;
    link_or_copy(file.path, temp_dir() / "base-asset");
    fs::rename(temp_dir() / "base-asset", image(file.digest));
  }
  sync_path(root_);
  guest_fingerprint_ = base_assets.kernel.digest.str() +
                       digest_of(image::make_initramfs(image(base_assets.modules.digest))).str();
}

LayerFiles Storage::files_of(const Digest& disk) const {
  LayerFiles files = {image(disk)};
  for (const Digest& layer : image::lower_layers_of(Fd::open(image(disk), O_RDONLY)))
    files.push_back(image(layer));
  for (const fs::path& file : files) {
    if (fs::exists(file) && fs::file_size(file) >= image::kTemplateDiskBytes) continue;
    throw Error(ErrorCode::conflict,
                fmt::format("the template is damaged: its layer {} is {}; build it again",
                            file.filename().native(), fs::exists(file) ? "cut short" : "missing"));
  }
  return files;
}

Task<std::set<Digest>> Storage::lower_layers_of(std::set<Digest> disks, DamagedMaps damaged) {
  std::set<Digest> layers;
  std::erase_if(disks, [&](const Digest& disk) {
    const auto cached = lower_layers_.find(disk);
    if (cached != lower_layers_.end()) layers.insert(cached->second.begin(), cached->second.end());
    return cached != lower_layers_.end();
  });
  if (disks.empty()) co_return layers;
  std::map<Digest, std::vector<Digest>> found;
  co_await async::offload([&] {
    for (const Digest& disk : disks) {
      try {
        found.emplace(disk, image::lower_layers_of(Fd::open(image(disk), O_RDONLY)));
      } catch (const Error& error) {
        const bool is_ignored = error.code() == ErrorCode::conflict && damaged == DamagedMaps::ignore;
        if (error.code() != ErrorCode::not_found && !is_ignored) throw;
      }
    }
  });
  for (const auto& [disk, lower] : found) layers.insert(lower.begin(), lower.end());
  lower_layers_.merge(found);
  co_return layers;
}

BootFiles Storage::boot_files(LayerFiles layers) const {
  return {.kernel = image(base_assets_.kernel.digest),
          .modules = image(base_assets_.modules.digest),
          .layers = std::move(layers)};
}

Task<> Storage::remove(fs::path path) {
  const fs::path trash = temp_dir() / random_id_text();
  std::error_code gone;
  fs::rename(path, trash, gone);
  forget_size(path);
  if (const auto disk = Digest::parse(path.filename().native())) lower_layers_.erase(*disk);
  co_await async::offload_bulk([&] { fs::remove_all(trash); });
}

Storage::Pin Storage::pin(const fs::path& path) {
  ++pins_[path];
  if (const auto watched = watched_pins_.lock()) watched->insert(path);
  return {this, [this, path](const void* /*storage*/) {
            if (--pins_.at(path) == 0) pins_.erase(path);
          }};
}

std::shared_ptr<const std::set<fs::path>> Storage::watch_pins() {
  const auto watched = std::make_shared<std::set<fs::path>>();
  for (const auto& [path, count] : pins_) watched->insert(path);
  watched_pins_ = watched;
  return watched;
}

void Storage::note_growth() {
  has_grown_ = true;
  growth_.notify_all();
}

Task<> Storage::await_growth() {
  co_await growth_.until([this] { return has_grown_; });
  has_grown_ = false;
}

Task<std::uint64_t> Storage::bytes_of(TenantArtifacts artifacts) {
  std::uint64_t total = 0;
  std::map<fs::path, std::optional<std::uint64_t>> uncached;
  const auto add = [&](fs::path path) {
    if (const auto cached = sizes_.find(path); cached != sizes_.end()) {
      total += cached->second;
    } else {
      uncached.try_emplace(std::move(path));
    }
  };
  artifacts.disks.merge(co_await lower_layers_of(artifacts.disks));
  artifacts.disks.erase(base_assets_.base_disk.digest);
  for (const Digest& disk : artifacts.disks) add(image(disk));
  for (const SnapshotId& snapshot : artifacts.snapshots) add(snapshots() / snapshot.str());
  if (uncached.empty() && artifacts.vms.empty() && artifacts.volumes.empty()) co_return total;

  co_await async::offload([&] {
    for (auto& [path, size] : uncached) size = measure_artifact(path);
    for (const VolumeId& volume : artifacts.volumes) total += allocated_bytes(volumes() / volume.str());
    for (const VmId& vm : artifacts.vms) {
      for (const char* name : {vmm::file::kDisk, vmm::file::kSavedMemory, vmm::file::kSavedState})
        total += allocated_bytes(vms() / vm.str() / name);
    }
  });
  for (const auto& [path, size] : uncached) {
    if (size) total += sizes_[path] = *size;
  }
  co_return total;
}

}  // namespace airlock::node
