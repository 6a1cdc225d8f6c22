// The interface to a virtual machine monitor (VMM). A Driver describes a VMM and builds its command line. A
// Machine controls one running VMM process. Firecracker and QEMU each implement both.
//
// A driver knows only its VMM's command line and control protocol. It knows nothing of jails, pools or
// sandboxes, and never starts a VM's process itself.
//
// Both drivers use the same file names and save memory the same way, as the pages that differ from the file
// that the VM started with. The node's snapshot code therefore does not depend on the VMM.
//
// A VMM maps its memory file privately and never writes to it, so many VMs can share one file.
#pragma once

#include <memory>

#include "async/task.h"
#include "base/process.h"
#include "base/resources.h"
#include "config/component_options.h"
#include "jail/launcher_client.h"
#include "jail/launcher_config.h"

namespace airlock::vmm {

// A VM's files, relative to its VMM's working directory. They have the same names in every VM, because a
// snapshot records them.
namespace file {
inline constexpr const char* kKernel = "ro/kernel";
inline constexpr const char* kInitramfs = "ro/initramfs";
// The template's top layer. Its lower layers are numbered from 1.
inline constexpr const char* kTemplateDisk = "ro/template";
inline std::string layer(size_t number) {
  return number == 0 ? kTemplateDisk : "ro/layer-" + std::to_string(number);
}
// The snapshot to restore, whose memory is mapped privately. For a boot, the memory file is entirely sparse.
inline constexpr const char* kState = "ro/state";
inline constexpr const char* kMemory = "ro/memory";
inline constexpr const char* kDisk = "rw/disk";
// Written by Machine::save(). The memory file is sparse, and has data for each page that may differ from
// kMemory.
inline constexpr const char* kSavedState = "rw/state";
inline constexpr const char* kSavedMemory = "rw/memory";
}  // namespace file

enum class StartMode : bool { boot, restore };

// A snapshot can be restored only on the same hardware.
struct Hardware {
  Resources resources;
  // Each has a read-only drive. The guest tells the drives apart by their order, so a driver attaches these
  // from the last to the first, then the top layer, and then the writable disk.
  size_t lower_layers = 0;
};

// A VMM process, and a new connection to it.
struct VmmProcess {
  Fd control;
  // The VMM's working directory, as the caller sees it.
  fs::path directory;
  std::function<Task<jail::ProcMemoryFiles>()> open_memory;
};

// Controls one running VMM. Calls must not overlap.
class Machine {
 public:
  Machine() = default;
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  virtual ~Machine() = default;

  // Returns with the guest running.
  virtual Task<> start(StartMode how, Hardware hardware) = 0;
  // The guest must have started. This replaces any limit that came with a snapshot.
  virtual Task<> limit_disk(DiskRate rate) = 0;
  // Both of these are idempotent.
  virtual Task<> pause() = 0;
  virtual Task<> resume() = 0;
  // The guest must be paused. Afterwards its disk file is also up to date.
  virtual Task<> save() = 0;
};

struct Traits {
  std::string name;
  // Describes the boundary between a guest and the host, for users.
  std::string isolation;
  // Changes with anything that could make a booted guest differ.
  std::string fingerprint;
  // Changes only when snapshots become incompatible. It is stored with each snapshot.
  std::string format;
  launcher::Program program;
  // The most memory that the VMM's own code and data need, whatever the guest's size.
  std::uint32_t overhead_mib;
  // The overhead that the VMM typically has after its guest has been busy.
  std::uint32_t usual_overhead_mib;
  // The VMM's process can start before its guest is known.
  bool starts_blank = false;
  // Other snapshot formats that this host can restore, with earlier releases of the VMM.
  std::vector<std::string> earlier_formats;
};

class Driver {
 public:
  explicit Driver(Traits traits) : traits_(std::move(traits)) {}
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  [[nodiscard]] const Traits& traits() const { return traits_; }
  [[nodiscard]] virtual Arguments arguments(StartMode how, const Hardware& hardware) const = 0;

 private:
  Traits traits_;
};

// These block, and throw if the VMM is not installed.
std::unique_ptr<Driver> firecracker_driver(const jail::VmmPrograms& programs,
                                           std::vector<std::string> earlier_formats = {});
std::unique_ptr<Driver> qemu_driver(const jail::VmmPrograms& programs);

// These need no driver, because an adopted VM may use a different VMM than the current one.
std::unique_ptr<Machine> attach_firecracker(VmmProcess process);
std::unique_ptr<Machine> attach_qemu(VmmProcess process);

inline std::unique_ptr<Machine> attach(std::string_view vmm_name, VmmProcess process) {
  return vmm_name == "qemu" ? attach_qemu(std::move(process)) : attach_firecracker(std::move(process));
}

// The part of a guest's kernel command line that does not depend on the VMM. On a panic the guest
// reboots, which ends the VMM.
inline constexpr const char* kCommonKernelArguments =
    "panic=-1 loglevel=3 init_on_alloc=0 audit=0 ipv6.autoconf=0";

}  // namespace airlock::vmm
