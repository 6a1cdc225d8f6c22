// Drives QEMU in emulation mode, which needs no hardware virtualization.
#include <unistd.h>

#include <thread>

#include "base/files.h"
#include "base/guest_network.h"
#include "base/scope_guard.h"
#include "vmm/qemu/dirty_pages.h"
#include "vmm/qemu/monitor.h"
#include "vmm/vmm.h"

namespace airlock::vmm {
namespace {

// These arguments make emulation faster:
// - Translated code is cached by address, so address randomization has each process translated again, at five
//   times the cost.
// - The mitigations guard against speculative execution, which an emulated processor does not do.
// - Cipher self-tests and gathering jitter entropy would take a tenth of a boot.
constexpr const char* kEmulationArguments =
    "norandmaps mitigations=off cryptomgr.notests initcall_blacklist=jent_mod_init";

#ifdef __x86_64__
constexpr const char* kMachine = "microvm,acpi=on,rtc=on";
constexpr bool kHasLegacyTimer = true;
// With ERMS or FSRM, a guest copies memory with an instruction that QEMU emulates one byte at a time.
constexpr const char* kCpu = "max,la57=off,erms=off,fsrm=off";

// An emulated guest reads the host's time-stamp counter, and is too slow to calibrate it.
std::string platform_arguments() {
  static const auto kKhz = [] {
    const auto began = monotonic_now();
    const std::uint64_t first = __builtin_ia32_rdtsc();
    std::this_thread::sleep_for(100ms);
    const std::chrono::duration<double, std::milli> elapsed = monotonic_now() - began;
    return static_cast<std::uint64_t>(static_cast<double>(__builtin_ia32_rdtsc() - first) / elapsed.count());
  }();
  return fmt::format("console=ttyS0 reboot=t tsc=reliable tsc_early_khz={} no_timer_check", kKhz);
}
#else
constexpr const char* kMachine = "virt,gic-version=3";
constexpr bool kHasLegacyTimer = false;
constexpr const char* kCpu = "neoverse-n1";

std::string platform_arguments() { return "console=ttyAMA0"; }
#endif

class Qemu final : public Machine {
 public:
  explicit Qemu(VmmProcess process) : process_(std::move(process)), monitor_(std::move(process_.control)) {}

  Task<> start(StartMode how, Hardware /*hardware*/) override {
    if (how == StartMode::restore) {
      co_await monitor_.pass_file("state", Fd::open(process_.directory / file::kState, O_RDONLY));
      co_await monitor_.execute("migrate-incoming", {{"uri", "fd:state"}});
    }
    // If the state is still loading, this takes effect once it has loaded.
    co_await resume();
    co_await monitor_.await_running();
  }

  Task<> limit_disk(DiskRate rate) override {
    boost::json::object limits = {{"device", "own"}, {"bps", rate.mib * kMiB}, {"iops", rate.requests}};
    for (const char* unused : {"bps_rd", "bps_wr", "iops_rd", "iops_wr"}) limits[unused] = 0;
    return monitor_.execute("block_set_io_throttle", std::move(limits));
  }

  Task<> pause() override { return monitor_.execute("stop"); }
  Task<> resume() override { return monitor_.execute("cont"); }

  Task<> save() override {
    co_await stop_legacy_timer();
    // Despite its name this works on any machine type. It writes a migration stream of all devices, without
    // the RAM.
    co_await monitor_.execute("xen-save-devices-state", {{"filename", file::kSavedState}, {"live", false}});
    const jail::ProcMemoryFiles memory = co_await process_.open_memory();
    co_await async::offload_bulk([&] {
      const Fd output = Fd::open(process_.directory / file::kSavedMemory, O_WRONLY);
      // If this save fills the disk, free its space. The next save writes every page again anyway.
      ScopeGuard give_back([&] {
        ::fallocate(output.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                    ::lseek(output.get(), 0, SEEK_END));
      });
      copy_dirty_pages(memory, file::kMemory, output);
      give_back.dismiss();
    });
  }

 private:
  // The firmware leaves a PC's interval timer periodic. The guest neither uses it nor stops it, and it would
  // wake QEMU 36 times a second. This sets its channel 0 to fire once, and a snapshot keeps that.
  Task<> stop_legacy_timer() {
    if (kHasLegacyTimer)
      co_await monitor_.execute("human-monitor-command", {{"command-line", "o/b 0x43 0x30"}});
  }

  VmmProcess process_;
  Monitor monitor_;
};

// A snapshot loads only into the same set of devices. If you change the devices, increment this, and keep the
// old set for users' existing snapshots.
constexpr int kDevicesVersion = 1;

Arguments options_for(const Hardware& hardware) {
  const Resources& resources = hardware.resources;
  // With the defaults, a full host disk would freeze the guest, and each restore would drop the template from
  // the host's page cache.
  const std::string disk =
      "if=none,format=raw,werror=report,rerror=report,file.locking=off,file.drop-cache=off";
  const std::vector<std::pair<std::string, std::string>> options = {
      {"-machine", fmt::format("{},memory-backend=ram,suppress-vmdesc=on", kMachine)},
      {"-cpu", kCpu},
      {"-smp", std::to_string(resources.cpus)},
      {"-m", std::to_string(resources.memory_mib)},
      {"-object", fmt::format("memory-backend-file,id=ram,share=off,size={}M,mem-path={}",
                              resources.memory_mib, file::kMemory)},
      {"-global", "migration.send-configuration=off"},
      {"-global", "virtio-mmio.force-legacy=off"},
      {"-drive", fmt::format("{},id=template,readonly=on,file.filename={}", disk, file::kTemplateDisk)},
      {"-device", "virtio-blk-device,drive=template"},
      {"-drive", fmt::format("{},id=own,discard=unmap,file.filename={}", disk, file::kDisk)},
      {"-device", "virtio-blk-device,drive=own"},
      {"-netdev", fmt::format("tap,id=link,fd={}", jail::kTapDescriptor)},
      {"-device", "virtio-net-device,netdev=link,mac=" + kGuestEnd.mac_text()},
      {"-device", "virtio-rng-device"},
      {"-device", "virtio-balloon-device,free-page-reporting=on"},
      {"-chardev", "stdio,id=console,signal=off"},
      {"-serial", "chardev:console"},
      {"-display", "none"},
      {"-qmp", fmt::format("unix:{},server=on,wait=off", jail::kControlSocket)},
      {"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny"},
  };
  Arguments all = {"-S", "-nodefaults", "-no-user-config", "-no-reboot"};
  for (size_t number = hardware.lower_layers; number > 0; --number) {
    all.insert(all.end(),
               {"-drive",
                fmt::format("{},id=layer{},readonly=on,file.filename={}", disk, number, file::layer(number)),
                "-device", fmt::format("virtio-blk-device,drive=layer{}", number)});
  }
  for (const auto& [name, value] : options) all.insert(all.end(), {name, value});
  return all;
}

class QemuDriver final : public Driver {
 public:
  QemuDriver(Traits traits, std::string kernel_arguments)
      : Driver(std::move(traits)), kernel_arguments_(std::move(kernel_arguments)) {}

  [[nodiscard]] Arguments arguments(StartMode how, const Hardware& hardware) const override {
    Arguments all = options_for(hardware);
    // A kernel patches its own code as it boots. With a thread for each CPU, QEMU 7.2 can run a stale
    // translation of such a patch, and the guest panics.
    all.insert(all.end(), {"-accel", fmt::format("tcg,thread={},tb-size=128",
                                                 how == StartMode::boot ? "single" : "multi")});
    if (how == StartMode::boot) {
      all.insert(all.end(),
                 {"-kernel", file::kKernel, "-initrd", file::kInitramfs, "-append", kernel_arguments_});
    } else {
      all.insert(all.end(), {"-incoming", "defer"});
    }
    return all;
  }

 private:
  std::string kernel_arguments_;
};

// Parses "QEMU emulator version 7.2.19 (...)". Patch releases can read each other's snapshots.
std::string format_of(std::string_view version) {
  const auto numbers = split(split(version, ' ').at(3), '.');
  return fmt::format("{}.{}, devices {}", numbers.at(0), numbers.at(1), kDevicesVersion);
}

}  // namespace

std::unique_ptr<Machine> attach_qemu(VmmProcess process) {
  return std::make_unique<Qemu>(std::move(process));
}

std::unique_ptr<Driver> qemu_driver(const jail::VmmPrograms& programs) {
  if (!programs.qemu)
    throw Error(ErrorCode::unsupported, "QEMU is not installed; scripts/airlock installs it");
  const std::string fixed_arguments = fmt::format("{} {}", kCommonKernelArguments, kEmulationArguments);
  // Uses the version, because hashing the program would take longer than the rest of the server's start-up.
  const std::string version = run_program({*programs.qemu, "--version"});
  return std::make_unique<QemuDriver>(
      Traits{
          .name = "qemu",
          .isolation = "QEMU, emulated: no hardware boundary, only the jail",
          .fingerprint = fmt::format("{} {} {}", version, fixed_arguments, fmt::join(options_for({}), " ")),
          .format = format_of(version),
          .program = launcher::QEMU,
          .overhead_mib = 320,
          // Most of it is the cache of translated code.
          .usual_overhead_mib = 160},
      fixed_arguments + " " + platform_arguments());
}

}  // namespace airlock::vmm
