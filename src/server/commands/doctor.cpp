// `airlock doctor`. It changes nothing.
#include <sched.h>
#include <unistd.h>

#include "base/files.h"
#include "command_line/config_file.h"
#include "jail/interception.h"
#include "jail/network.h"
#include "node/guest/guest_trust.h"
#include "node/vm/choose_vmm.h"
#include "server/commands/commands.h"
#include "server/firecracker_setup.h"
#include "server/node_runtime.h"
#include "vmm/firecracker/release_check.h"
#include "vmm/host.h"

namespace airlock::server {
namespace {

class Report {
 public:
  static void fine(std::string_view topic, std::string_view finding) {
    fmt::print("ok    {:<12} {}\n", topic, finding);
  }

  static void warn(std::string_view topic, std::string_view finding, std::string_view remedy) {
    print("warn", topic, finding, remedy);
  }

  void fail(std::string_view topic, std::string_view finding, std::string_view remedy) {
    print("FAIL", topic, finding, remedy);
    usable_ = false;
  }

  // `probe` returns its finding, or throws.
  void require(std::string_view topic, std::string_view remedy, const std::function<std::string()>& probe) {
    try {
      fine(topic, probe());
    } catch (const std::exception& error) {
      fail(topic, error.what(), remedy);
    }
  }

  [[nodiscard]] bool usable() const { return usable_; }

 private:
  static void print(std::string_view mark, std::string_view topic, std::string_view finding,
                    std::string_view remedy) {
    fmt::print("{}  {:<12} {}\n{:19}{}\n", mark, topic, finding, "", remedy);
  }

  bool usable_ = true;
};

bool in_container() {
  return fs::exists("/.dockerenv") || fs::exists("/run/.containerenv") ||
         fs::exists("/run/systemd/container");
}

std::string kvm_remedy() {
  if (lower_case(read_file("/proc/sys/kernel/osrelease")).find("microsoft") != std::string::npos) {
    return "Under WSL2, set nestedVirtualization=true below [wsl2] in %UserProfile%\\.wslconfig, "
           "run `wsl --shutdown`, then `modprobe kvm_intel` or `kvm_amd`.";
  }
  if (!vmm::cpu_can_virtualize()) {
    return "On a cloud VM, turn on nested virtualization or take a bare-metal type. "
           "On your own machine, turn on VT-x or AMD-V in the firmware.";
  }
  if (in_container()) return "Start the container with --privileged, on a host that has /dev/kvm.";
  return "Load the module (`modprobe kvm_intel` or `kvm_amd`), and stop any other hypervisor.";
}

std::optional<std::string> hardware_problem() {
  if (auto problem = vmm::kvm_unavailable_reason()) return problem;
  if (!vmm::cpu_can_virtualize()) return "/dev/kvm is there, but the processor shows neither VT-x nor AMD-V";
  return std::nullopt;
}

std::string probe_jail() {
  Pipe complaint = Pipe::make();
  const pid_t child = fork_child([&] {
    try {
      check(::unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWPID | CLONE_NEWUTS),
            "make namespaces");
      const Account account = jail::account_for_this_process();
      const Fd tap = jail::create_tap(account.uid);
      jail::intercept_traffic(jail::GuestNetwork::sandbox);
      jail::become(account);
    } catch (const Error& error) {
      write_all(complaint.write_end.get(), error.what(), "report");
    }
  });
  complaint.write_end.reset();
  const std::string problem = read_to_end(complaint.read_end.get(), "read a probe's report");
  wait_for_child(child);
  if (!problem.empty()) throw Error(ErrorCode::unsupported, problem);
  return "namespaces, taps, nftables and a uid for each VM";
}

std::string probe_cgroups() {
  const jail::Cgroups cgroups("airlock");
  cgroups.require_writable();
  return fmt::format("{}, with memory, cpu and pids", cgroups.unified() ? "v2" : "v1");
}

// Whether a server would choose Firecracker.
bool examine_firecracker(Report& report, const DataDir& data, const jail::VmmPrograms& programs) {
  const auto problem = hardware_problem();
  if (problem) Report::warn("KVM", *problem, kvm_remedy());
  if (!problem) Report::fine("KVM", "hardware virtualization is there");
  if (!programs.firecracker || !programs.jailer) {
    if (!problem) Report::warn("Firecracker", "not installed", "Run scripts/install-firecracker.");
    return false;
  }
  const ServeOptions options =
      load_server_options(data, "", {}, data.belongs_to_node() ? Role::node : Role::server,
                          [](const ServeOptions& /*options*/) {});
  if (options.vmm == "qemu") return false;
  try {
    vmm::require_safe_firecracker(programs, options.allow_firecracker_without_seccomp
                                                ? vmm::SeccompFilters::optional
                                                : vmm::SeccompFilters::required);
  } catch (const Error& error) {
    report.fail("Firecracker", error.what(), std::string(kFirecrackerRemedy) + ".");
    return false;
  }
  const auto verdict = node::cached_kvm_verdict(node::Storage::kvm_verdict_below(data.store()),
                                                *vmm::firecracker_driver(programs));
  if (verdict && !verdict->problem.empty()) {
    Report::warn("Firecracker", verdict->problem,
                 "It is tried again after a reboot, or with --vmm firecracker.");
    return false;
  }
  Report::fine("Firecracker", programs.firecracker->string() +
                                  (verdict ? "; a trial guest ran" : "; no trial guest has run yet"));
  return verdict || !problem;
}

}  // namespace

int doctor_kvm() { return hardware_problem() ? 1 : 0; }

int doctor(const DataDir& data) {
  require_root("see what jails this host can make");
  Report report;
  const char* privileges =
      in_container()
          ? "Start the container with --privileged, and without a user namespace."
          : "Airlock needs Linux 5.10 or later, full root, and the modules tun, nft_redir and nft_limit.";
  report.require("jails", privileges, probe_jail);
  report.require(
      "cgroups",
      in_container() ? "Start the container with --privileged --cgroupns=host." : "Mount cgroup v2.",
      probe_cgroups);
  report.require("mke2fs", "Run scripts/airlock, which installs it.",
                 [] { return require_program("mke2fs", "e2fsprogs").string(); });
  report.require("certutil", "Run scripts/airlock, which installs it.",
                 [] { return node::certutil_program().string(); });

  const jail::VmmPrograms programs = jail::VmmPrograms::find();
  const bool firecracker = examine_firecracker(report, data, programs);
  if (programs.qemu) Report::fine("QEMU", programs.qemu->string());
  if (!programs.qemu && !firecracker)
    report.fail("QEMU", "not installed", "Run scripts/airlock, which installs it.");

  fs::path existing = data.path();
  while (!fs::exists(existing)) existing = existing.parent_path();
  const std::uint64_t free_mib = fs::space(existing).available / kMiB;
  const std::string space = fmt::format("{} MiB free for {}", free_mib, data.path().string());
  if (free_mib < 3072)
    Report::warn("disk", space, "Airlock itself takes about 2 GiB. Free some, or use --data-dir.");
  if (free_mib >= 3072) Report::fine("disk", space);
  Report::fine("base", image::find_base_assets() ? "made" : "will be made at the first start");
  const auto server = data.running_server();
  Report::fine("server", server ? "running at " + server->url : "not running");

  fmt::print("\n{}\n", !report.usable() ? "Sandboxes cannot run here until each FAIL is fixed."
                       : firecracker
                           ? "Sandboxes can run in Firecracker, on hardware virtualization."
                           : "Sandboxes can run in QEMU's emulation: slower, and isolated only by the jail.");
  return report.usable() ? 0 : 1;
}

}  // namespace airlock::server
