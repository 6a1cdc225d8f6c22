// Drives Firecracker on KVM, through its HTTP API.
#include <boost/json.hpp>

#include "base/files.h"
#include "base/guest_network.h"
#include "crypto/digest.h"
#include "net/http/client.h"
#include "vmm/firecracker/release_check.h"
#include "vmm/vmm.h"

namespace airlock::vmm {
namespace {

namespace json = boost::json;

#ifdef __x86_64__
// Firecracker can be reset only through the keyboard controller. Probing for a keyboard would cost half a
// second.
constexpr const char* kKernelArguments = "console=ttyS0 reboot=k i8042.noaux i8042.nomux i8042.dumbkbd";
#else
constexpr const char* kKernelArguments = "console=ttyS0";
#endif

std::string kernel_arguments() {
  return fmt::format("{} {} {}", kCommonKernelArguments, kKernelArguments,
                     environment_variable("AIRLOCK_KERNEL_ARGUMENTS").value_or(""));
}

class Firecracker final : public Machine {
 public:
  explicit Firecracker(Fd control)
      : api_(std::make_unique<async::Descriptor>(std::move(control)), "localhost") {}

  Task<> start(StartMode how, Hardware hardware) override {
    return how == StartMode::boot ? boot(hardware) : restore();
  }
  Task<> limit_disk(DiskRate rate) override {
    const auto a_second = [](std::uint64_t size) {
      return json::object{{"size", size}, {"refill_time", 1000}};
    };
    const json::object limits = {{"bandwidth", a_second(rate.mib * kMiB)}, {"ops", a_second(rate.requests)}};
    return call("PATCH", "/drives/own", {{"drive_id", "own"}, {"rate_limiter", limits}});
  }
  Task<> pause() override { return call("PATCH", "/vm", {{"state", "Paused"}}); }
  Task<> resume() override { return call("PATCH", "/vm", {{"state", "Resumed"}}); }

  // Each diff is written over the earlier ones, so the file holds everything that has changed since the
  // start.
  Task<> save() override {
    return call("PUT", "/snapshot/create",
                {{"snapshot_type", "Diff"},
                 {"snapshot_path", file::kSavedState},
                 {"mem_file_path", file::kSavedMemory}});
  }

 private:
  Task<> boot(Hardware hardware) {
    const Resources& resources = hardware.resources;
    co_await call("PUT", "/machine-config",
                  {{"vcpu_count", resources.cpus},
                   {"mem_size_mib", resources.memory_mib},
                   {"track_dirty_pages", true}});
    co_await call("PUT", "/boot-source",
                  {{"kernel_image_path", file::kKernel},
                   {"initrd_path", file::kInitramfs},
                   {"boot_args", kernel_arguments()}});
    for (size_t number = hardware.lower_layers; number > 0; --number)
      co_await add_drive(fmt::format("layer{}", number), file::layer(number), true);
    co_await add_drive("template", file::kTemplateDisk, true);
    co_await add_drive("own", file::kDisk, false);
    co_await call(
        "PUT", "/network-interfaces/eth0",
        {{"iface_id", "eth0"}, {"host_dev_name", kHostEnd.device}, {"guest_mac", kGuestEnd.mac_text()}});
    co_await call("PUT", "/balloon",
                  {{"amount_mib", 0}, {"deflate_on_oom", true}, {"free_page_reporting", true}});
    co_await call("PUT", "/entropy", {});
    co_await call("PUT", "/actions", {{"action_type", "InstanceStart"}});
  }

  // Without Writeback, Firecracker ignores the guest's flushes.
  Task<> add_drive(const std::string& id, const std::string& path, bool read_only) {
    return call("PUT", "/drives/" + id,
                {{"drive_id", id},
                 {"path_on_host", path},
                 {"is_root_device", false},
                 {"is_read_only", read_only},
                 {"cache_type", read_only ? "Unsafe" : "Writeback"}});
  }

  Task<> restore() {
    return call("PUT", "/snapshot/load",
                {{"snapshot_path", file::kState},
                 {"mem_backend", {{"backend_type", "File"}, {"backend_path", file::kMemory}}},
                 {"track_dirty_pages", true},
                 {"resume_vm", true}});
  }

  Task<> call(std::string method, std::string path, json::object body) {
    const auto response =
        co_await api_.send({method, path, {{"Content-Type", "application/json"}}}, serialize(body));
    const std::string text = co_await api_.read_whole_body(65536);
    if (response.status >= 300) {
      throw Error(ErrorCode::internal,
                  fmt::format("Firecracker refused {} {}: {}", method, path, printable(text)));
    }
  }

  http::Client api_;
};

class FirecrackerDriver final : public Driver {
 public:
  using Driver::Driver;

  [[nodiscard]] Arguments arguments(StartMode /*how*/, const Hardware& /*hardware*/) const override {
    return {"--api-sock", jail::kControlSocket, "--level", "Warning"};
  }
};

}  // namespace

std::unique_ptr<Machine> attach_firecracker(VmmProcess process) {
  return std::make_unique<Firecracker>(std::move(process.control));
}

std::unique_ptr<Driver> firecracker_driver(const jail::VmmPrograms& programs,
                                           std::vector<std::string> earlier_formats) {
  if (!programs.firecracker || !programs.jailer) {
    throw Error(ErrorCode::unsupported,
                "firecracker and jailer are not both installed; run scripts/install-firecracker");
  }
  return std::make_unique<FirecrackerDriver>(
      Traits{.name = "firecracker",
             .isolation = "Firecracker on KVM: hardware virtualization, inside a jail",
             .fingerprint = digest_of_file(*programs.firecracker).str() + kernel_arguments(),
             .format = snapshot_format_of(*programs.firecracker),
             .program = launcher::FIRECRACKER,
             .overhead_mib = 128,
             .usual_overhead_mib = 16,
             .starts_blank = true,
             .earlier_formats = std::move(earlier_formats)});
}

}  // namespace airlock::vmm
