// Creates a VM's directory and the files that the VM starts from. All of these functions block. Files that
// never change are hard-linked, so they are stored and cached once, and exist as long as anything needs them.
#pragma once

#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include "base/fd.h"
#include "base/resources.h"
#include "image/initramfs.h"

namespace airlock::node {

// The files of a snapshot. A template's cached snapshot has the first four and `names`, and its memory is a
// flat file.
namespace stored {
inline constexpr const char* kTemplate = "template";
inline constexpr const char* kDisk = "disk";
inline constexpr const char* kState = "state";
inline constexpr const char* kMemory = "memory";
// A VM's directory has these two as well: the base of its memory, and the pages that differed from it at the
// start.
inline constexpr const char* kBase = "base";
inline constexpr const char* kPages = "pages";
inline constexpr const char* kNames = "names";
// Only a sandbox's snapshot has a manifest.
inline constexpr const char* kManifest = "manifest.json";
// This marker means that a guest has been booted directly on `disk`.
inline constexpr const char* kBooted = "booted";
}  // namespace stored

// The files of a template's disk (image/layer_map.h). The top layer is first, and each file gets a drive.
using LayerFiles = std::vector<fs::path>;

// In a snapshot, and in the `ro` directory of a VM, they are named `template`, `layer-1`, `layer-2` and so
// on.
bool is_layer_name(std::string_view name);
LayerFiles layers_in(const fs::path& directory);
void link_layers(const LayerFiles& layers, const fs::path& directory);
// Repeats the top layer until there is a file for each of that many drives.
LayerFiles fill_drives(LayerFiles layers, size_t drives);

// Creates a disk's file with that mode.
using DiskWriter = std::function<void(const fs::path&, mode_t)>;

struct BootFiles {
  fs::path kernel;
  fs::path modules;
  LayerFiles layers;
  // If set, the VM gets a copy of this disk in place of a blank one.
  std::optional<fs::path> disk;
  image::GuestRole role = image::GuestRole::sandbox;
  // The guest writes to `disk` itself, and not to a copy.
  bool in_place = false;
};

struct SnapshotFiles {
  fs::path directory;
  // The unpacked memory, for a snapshot that stores its memory as a difference.
  std::optional<fs::path> flat_memory;
  // If set, this replaces the snapshot's disk. It must have the same size, and the guest must not have
  // mounted the disk.
  DiskWriter write_disk;
  // For the snapshot of a generic guest: the template that it is to mount, with a file for each of its
  // drives.
  LayerFiles layers;
};

using VmSourceFiles = std::variant<BootFiles, SnapshotFiles>;

// The disk space that a file uses. Zero if the file does not exist.
std::uint64_t allocated_bytes(const fs::path& file);
// Throws unless a margin would be left after `bytes` more.
void require_disk_space(const fs::path& directory, std::string_view for_what, std::uint64_t bytes = 0);

// Also creates the two directories that a jail sees, both empty.
void make_vm_directory(const fs::path& directory);
// Creates `directory` if necessary, with the files that vmm/vmm.h names. Returns the number of lower layers.
size_t lay_out_vm(const fs::path& directory, const VmSourceFiles& origin, const Resources& resources);

// After this call, everything that the guest syncs to its disk survives a power cut.
void make_disk_durable(const fs::path& vm_directory);

// Makes a template's snapshot from the files that a booted and paused VM has saved. The snapshot appears
// atomically, in new inodes that no VMM has been able to write.
void collect_snapshot(const fs::path& vm_directory, const SnapshotFiles& snapshot,
                      std::string_view names = {});

// Like collect_snapshot(), but takes only the writable disk.
void collect_disk(const fs::path& vm_directory, const fs::path& directory);

}  // namespace airlock::node
