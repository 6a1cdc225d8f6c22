#include "node/vm/choose_vmm.h"

#include "base/files.h"
#include "crypto/digest.h"
#include "node/vm/vm.h"
#include "vmm/host.h"

namespace airlock::node {
namespace {

// A guest boots in about a second on KVM, and in ten where KVM is itself emulated.
constexpr Duration kTrialLimit = 30s;
// Without VT-x or AMD-V, /dev/kvm is implemented in software, and a stock guest usually hangs on it.
constexpr Duration kSoftwareKvmTrialLimit = 5s;

std::string trial_key(const vmm::Driver& firecracker) {
  return digest_of(read_file("/proc/sys/kernel/random/boot_id") + firecracker.traits().fingerprint).str();
}

Task<> boot_trial_guest(VmEnvironment vm_environment, BootFiles files) {
  const Resources small{.cpus = 1, .memory_mib = 256, .disk_mib = 64};
  const Duration limit = vmm::cpu_can_virtualize() ? kTrialLimit : kSoftwareKvmTrialLimit;
  const auto vm =
      co_await Vm::start(vm_environment, {.origin = files, .resources = small, .boot_limit = limit});
  co_await vm->destroy();
}

}  // namespace

std::optional<KvmVerdict> cached_kvm_verdict(const fs::path& file, const vmm::Driver& firecracker) {
  const std::string content = read_file_if_present(file).value_or("");
  const auto [stored_key, problem] = split_once(content, '\n');
  if (stored_key != trial_key(firecracker)) return std::nullopt;
  return KvmVerdict{printable(problem)};
}

Task<std::optional<std::string>> firecracker_unavailable_reason(jail::LauncherClient& launcher,
                                                                const jail::VmmPrograms& programs,
                                                                const Storage& storage, Digest disk) {
  if (!programs.firecracker || !programs.jailer) co_return "Firecracker and its jailer are not installed";
  const auto driver = vmm::firecracker_driver(programs);
  auto verdict = cached_kvm_verdict(storage.kvm_verdict(), *driver);
  if (!verdict) {
    spdlog::info("trying a guest on KVM");
    const VmEnvironment trial(launcher, *driver, storage.vms(), storage.kernel());
    const auto error = co_await async::attempt(
        trial.tasks->run(boot_trial_guest(trial, storage.boot_files({storage.image(disk)}))));
    // A cancelled trial is no verdict.
    co_await async::throw_if_cancelled();
    // A shortage of resources does not mean that KVM is unusable.
    if (error && (error->code() == ErrorCode::no_space || error->code() == ErrorCode::exhausted))
      error->rethrow();
    verdict = KvmVerdict{error ? std::string("a trial guest did not run on KVM: ") + error->what() : ""};
    replace_file(storage.kvm_verdict(), trial_key(*driver) + "\n" + verdict->problem);
  }
  if (verdict->problem.empty()) co_return std::nullopt;
  co_return verdict->problem;
}

}  // namespace airlock::node
