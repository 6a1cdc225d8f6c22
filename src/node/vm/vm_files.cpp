#include "node/vm/vm_files.h"

#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/files.h"
#include "base/scope_guard.h"
#include "image/blank_disk.h"
#include "image/initramfs.h"
#include "vmm/vmm.h"

namespace airlock::node {
namespace {

namespace file = vmm::file;

// Writable by everyone, because the VMM's uid is not known yet. Only the VM's jail can reach the directory.
constexpr mode_t kWritable = 0666;
constexpr mode_t kReadable = 0444;

// With less free space, a new operation would soon fail.
constexpr std::uint64_t kMinFreeBytes = 128 * kMiB;

// On tmpfs, a hole in a mapped file takes space when it is first touched, and if none is left the VMM dies of
// SIGBUS. Reading every page allocates that space now.
void allocate_if_on_tmpfs(const fs::path& memory) {
  struct statfs filesystem{};
  if (::statfs(memory.c_str(), &filesystem) < 0 || filesystem.f_type != TMPFS_MAGIC) return;
  const Fd file = Fd::open(memory, O_RDONLY);
  const std::uint64_t size = size_of(file);
  if (allocated_bytes(memory) >= size) return;
  const char* action = "allocate a guest's memory in the data directory";
  if (fs::space(memory).available + allocated_bytes(memory) < size) throw os_error(action, ENOSPC);
  void* mapped = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file.get(), 0);
  if (mapped == MAP_FAILED) throw os_error(action);
  const ScopeGuard unmap([&] { ::munmap(mapped, size); });
  if (::madvise(mapped, size, MADV_POPULATE_READ) < 0)
    throw os_error(action, errno == EFAULT ? ENOSPC : errno);
}

void lay_out(const fs::path& directory, const BootFiles& boot, const Resources& resources) {
  link_or_copy(boot.kernel, directory / file::kKernel);
  write_at(create_sparse(directory / file::kInitramfs, 0, kReadable),
           image::make_initramfs(boot.modules, boot.role), 0);
  create_sparse(directory / file::kMemory, resources.memory_mib * kMiB, kReadable);
  link_or_copy(directory / file::kMemory, directory / stored::kBase);
  create_sparse(directory / stored::kPages, 0, kReadable);
  // Without a disk this is a template's first boot, which has no data to lose.
  if (boot.disk) allocate_if_on_tmpfs(directory / file::kMemory);
  if (boot.disk && boot.in_place) {
    fs::create_hard_link(*boot.disk, directory / file::kDisk);
    fs::permissions(*boot.disk, fs::perms{kWritable});
  } else if (boot.disk) {
    copy_sparse(*boot.disk, directory / file::kDisk, kWritable);
  } else {
    create_sparse(directory / file::kDisk, resources.disk_mib * kMiB, kWritable);
    const bool builder = boot.role == image::GuestRole::builder;
    (builder ? image::format_template_disk : image::format_blank_disk)(directory / file::kDisk);
  }
}

void lay_out(const fs::path& directory, const SnapshotFiles& snapshot, const Resources& /*resources*/) {
  const fs::path& from = snapshot.directory;
  link_or_copy(from / stored::kState, directory / file::kState);
  link_or_copy(snapshot.flat_memory.value_or(from / stored::kMemory), directory / file::kMemory);
  link_or_copy(from / (snapshot.flat_memory ? stored::kBase : stored::kMemory), directory / stored::kBase);
  allocate_if_on_tmpfs(directory / file::kMemory);
  if (snapshot.flat_memory) {
    link_or_copy(from / stored::kPages, directory / stored::kPages);
  } else {
    create_sparse(directory / stored::kPages, 0, kReadable);
  }
  if (snapshot.write_disk) return snapshot.write_disk(directory / file::kDisk, kWritable);
  copy_sparse(from / stored::kDisk, directory / file::kDisk, kWritable);
}

void collect(const fs::path& vm_directory, const fs::path& directory, std::string_view names,
             const std::function<void(const fs::path& staged)>& add_more) {
  const fs::path staged = directory.string() + ".draft";
  const ScopeGuard clean_up([&] {
    std::error_code ignored;
    fs::remove_all(staged, ignored);
  });
  fs::remove_all(staged);
  fs::create_directories(staged);
  copy_sparse(vm_directory / file::kDisk, staged / stored::kDisk, kReadable);
  write_at(create_sparse(staged / stored::kNames, 0, kReadable), names, 0);
  add_more(staged);
  for (const char* name : {stored::kNames, stored::kDisk, "."}) sync_path(staged / name);
  fs::rename(staged, directory);
  sync_path(directory.parent_path());
}

fs::path layer_name(size_t number) { return fs::path(file::layer(number)).filename(); }

LayerFiles layers_of(const BootFiles& boot) { return boot.layers; }

LayerFiles layers_of(const SnapshotFiles& snapshot) {
  return snapshot.layers.empty() ? layers_in(snapshot.directory) : snapshot.layers;
}

}  // namespace

bool is_layer_name(std::string_view name) { return name == stored::kTemplate || name.starts_with("layer-"); }

LayerFiles layers_in(const fs::path& directory) {
  LayerFiles layers = {directory / layer_name(0)};
  while (fs::exists(directory / layer_name(layers.size())))
    layers.push_back(directory / layer_name(layers.size()));
  return layers;
}

void link_layers(const LayerFiles& layers, const fs::path& directory) {
  for (size_t number = 0; number < layers.size(); ++number)
    link_or_copy(layers[number], directory / layer_name(number));
}

LayerFiles fill_drives(LayerFiles layers, size_t drives) {
  const fs::path top = layers.at(0);
  layers.resize(std::max(layers.size(), drives), top);
  return layers;
}

std::uint64_t allocated_bytes(const fs::path& file) {
  struct stat status{};
  return ::stat(file.c_str(), &status) == 0 ? static_cast<std::uint64_t>(status.st_blocks) * 512 : 0;
}

void require_disk_space(const fs::path& directory, std::string_view for_what, std::uint64_t bytes) {
  const std::uint64_t available = fs::space(directory).available;
  if (available >= kMinFreeBytes + bytes) return;
  throw Error(ErrorCode::no_space, fmt::format("the host's disk is full: {} MiB is free, and {} needs {}",
                                               available / kMiB, for_what, (kMinFreeBytes + bytes) / kMiB));
}

void make_disk_durable(const fs::path& vm_directory) {
  for (const char* name : {file::kDisk, "rw", "ro", ".", ".."}) sync_path(vm_directory / name);
}

void make_vm_directory(const fs::path& directory) {
  require_disk_space(directory.parent_path(), "a new sandbox");
  for (const char* part : {"ro", "rw"}) {
    fs::create_directories(directory / part);
    fs::permissions(directory / part, fs::perms{0755});
  }
}

size_t lay_out_vm(const fs::path& directory, const VmSourceFiles& origin, const Resources& resources) {
  make_vm_directory(directory);
  const LayerFiles layers = std::visit([](const auto& files) { return layers_of(files); }, origin);
  link_layers(layers, directory / "ro");
  std::visit([&](const auto& files) { lay_out(directory, files, resources); }, origin);
  create_sparse(directory / file::kSavedState, 0, kWritable);
  create_sparse(directory / file::kSavedMemory, resources.memory_mib * kMiB, kWritable);
  return layers.size() - 1;
}

void collect_snapshot(const fs::path& vm_directory, const SnapshotFiles& snapshot, std::string_view names) {
  collect(vm_directory, snapshot.directory, names, [&](const fs::path& staged) {
    link_layers(layers_in(vm_directory / "ro"), staged);
    copy_sparse(vm_directory / file::kSavedState, staged / stored::kState, kReadable);
    copy_sparse(vm_directory / file::kSavedMemory, staged / stored::kMemory, kReadable);
    for (const char* name : {stored::kState, stored::kMemory}) sync_path(staged / name);
  });
}

void collect_disk(const fs::path& vm_directory, const fs::path& directory) {
  collect(vm_directory, directory, "", [](const fs::path& /*staged*/) {});
}

}  // namespace airlock::node
