// The layout of a node's files, all of which are below one directory that the server owns.
#pragma once

#include <map>
#include <set>

#include "async/condition.h"
#include "base/id.h"
#include "image/base_assets.h"
#include "node/disk/disk_reserve.h"
#include "node/node.h"
#include "node/vm/vm_files.h"

namespace airlock::node {

class Storage {
 public:
  // While a pin is held, the file at its path is not evicted, even if the file is created later.
  using Pin = std::shared_ptr<const void>;

  // Creates the directories and links the base assets into them. Blocks.
  Storage(fs::path root, const image::BaseAssets& base_assets);

  static fs::path vms_below(const fs::path& root) { return root / "vms"; }
  static fs::path snapshots_below(const fs::path& root) { return root / "snapshots"; }
  static fs::path kvm_verdict_below(const fs::path& root) { return root / "kvm-trial"; }

  [[nodiscard]] fs::path vms() const { return vms_below(root_); }
  [[nodiscard]] fs::path snapshots() const { return snapshots_below(root_); }
  [[nodiscard]] fs::path volumes() const { return root_ / "volumes"; }
  [[nodiscard]] fs::path unpacked() const { return root_ / "unpacked"; }
  // Templates' memory snapshots.
  [[nodiscard]] fs::path cache() const { return root_ / "cache"; }
  // The kernel, and the layers of templates and of their builds' steps.
  [[nodiscard]] fs::path images() const { return root_ / "images"; }
  [[nodiscard]] fs::path image(const Digest& digest) const { return images() / digest.str(); }
  // For each build step that has run, a symbolic link to the disk that it produced.
  [[nodiscard]] fs::path steps() const { return root_ / "steps"; }
  // Uploads, and images' compressed layers until they are unpacked.
  [[nodiscard]] fs::path blobs() const { return root_ / "blobs"; }
  // Temporary files. Emptied at each start.
  [[nodiscard]] fs::path temp_dir() const { return root_ / "drafts"; }
  [[nodiscard]] fs::path kvm_verdict() const { return kvm_verdict_below(root_); }

  DiskReserve& reserve() { return reserve_; }

  // The files that a disk consists of. Blocks.
  [[nodiscard]] LayerFiles files_of(const Digest& disk) const;
  // The lower layers of all those disks. A disk that is missing has none.
  enum class DamagedMaps : bool { ignore, refuse };
  Task<std::set<Digest>> lower_layers_of(std::set<Digest> disks, DamagedMaps damaged = DamagedMaps::ignore);
  [[nodiscard]] BootFiles boot_files(LayerFiles layers) const;
  [[nodiscard]] const image::BaseAssets& base_assets() const { return base_assets_; }
  [[nodiscard]] const Digest& kernel() const { return base_assets_.kernel.digest; }
  // Changes with the kernel, its modules or the agent.
  [[nodiscard]] const std::string& guest_fingerprint() const { return guest_fingerprint_; }

  // The space that a tenant's artifacts use, not counting files shared with a template's cached snapshot.
  // Disks and snapshots never change, so each is measured once and its size is cached. VMs' files and volumes
  // are measured at every call.
  Task<std::uint64_t> bytes_of(TenantArtifacts artifacts);
  // Call after removing or changing the disk or snapshot at `path`.
  void forget_size(const fs::path& path) { sizes_.erase(path); }
  // Call after evicting a cached snapshot, since the files that it shared may now belong to one snapshot
  // alone.
  void forget_all_sizes() { sizes_.clear(); }

  // Removes a file or a directory. It is gone before this first yields, so the next task to pin it sees that.
  Task<> remove(fs::path path);

  Pin pin(const fs::path& path);
  [[nodiscard]] bool is_pinned(const fs::path& path) const { return pins_.contains(path); }
  // Collects the paths that are pinned now, or at any time while the result is held. For one caller at a
  // time.
  std::shared_ptr<const std::set<fs::path>> watch_pins();

  // Signals that a cache has grown, and may be over its budget.
  void note_growth();
  Task<> await_growth();

 private:
  fs::path root_;
  image::BaseAssets base_assets_;
  DiskReserve reserve_{root_ / "reserve"};
  std::string guest_fingerprint_;
  std::map<fs::path, std::uint64_t> sizes_;
  std::map<Digest, std::vector<Digest>> lower_layers_;
  std::map<fs::path, size_t> pins_;
  std::weak_ptr<std::set<fs::path>> watched_pins_;
  bool has_grown_ = true;
  async::Condition growth_;
};

}  // namespace airlock::node
