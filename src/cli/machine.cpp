#include "cli/machine.h"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/files.h"
#include "jail/launcher.h"
#include "node/choose_vmm.h"
#include "vmm/host.h"

namespace airlock::cli {
namespace {

void report_egress(const egress::Settings& settings) {
  if (!settings.opened_ranges().empty()) {
    spdlog::info("egress: sandboxes whose policy allows it can reach {}",
                 fmt::join(settings.opened_ranges(), ", "));
  }
  if (!settings.has_proxy()) return;
  spdlog::info("egress: through the proxy at {}{}", settings.proxy().address(),
               settings.proxy().resolve_first()
                   ? ""
                   : ", which must itself refuse private addresses for names that this host cannot resolve");
}

// Saving and waking use large buffers for a moment, and the allocator would keep them once they are free.
Task<> keep_returning_memory() {
  for (;;) {
    co_await async::sleep(10s);
    ::malloc_trim(0);
  }
}

}  // namespace

void raise_descriptor_limit() {
  rlimit limit{};
  check(::getrlimit(RLIMIT_NOFILE, &limit), "read the limit on open files");
  limit.rlim_cur = limit.rlim_max;
  check(::setrlimit(RLIMIT_NOFILE, &limit), "raise the limit on open files");
}

Secret guest_authority_in(const fs::path& store, const Sealer& sealer) {
  const fs::path file = store / kAuthorityFile;
  if (!fs::exists(file))
    replace_file(file, sealer.seal(tls::Authority::generate(), kAuthoritySealName), 0600);
  return sealer.open(read_file(file), kAuthoritySealName);
}

Inheritance give_up_root(const DataDir& data, const Fd& lock, EgressOptions egress, Role role) {
  const jail::Account service = jail::service_account();
  image::Stock stock = image::ensure_stock(service.uid);
  jail::Site site = data.site();
  if (role == Role::node) site.lease = data.lease();
  raise_descriptor_limit();
  jail::LauncherProcess launcher = jail::start_launcher(site, lock);
  Inheritance inheritance{data.store(),        std::move(stock),           site.programs,
                          vmm::kvm_obstacle(), std::move(launcher.socket), open_pidfd(launcher.pid),
                          std::move(egress)};
  jail::keep_reachable(data.path());
  check(::chdir(data.path().c_str()), "enter the data directory");
  jail::become(service);
  // Before there is a thread: the end of a thread's own arena cannot be trimmed.
  ::mallopt(M_ARENA_MAX, 1);
  return inheritance;
}

Machine::Machine(Inheritance inheritance, const ServeOptions& options, const Secret& guest_authority)
    : options_(options),
      inheritance_(std::move(inheritance)),
      authority_(guest_authority),
      launcher_(std::move(inheritance_.launcher_socket)),
      storage_(inheritance_.store, inheritance_.stock) {}

Task<> Machine::start(bool is_exposed) {
  async::detach("watching the launcher", await_launcher_death());
  async::detach("returning free memory", keep_returning_memory());
  driver_ = co_await choose_driver(is_exposed);
  if (!options_.only_to_suspend) spdlog::info("isolation: {}", driver_->traits().isolation);
  report_egress(egress().settings);
  node_ = std::make_unique<node::LocalNode>(
      node::Hypervisor{launcher_, *driver_, storage_.vms(), storage_.kernel(), options_.disk_rate}, storage_,
      options_.node,
      node::GuestSetup{authority_.certificate_pem() + egress().settings.upstream_ca_pem(), egress().mirrors},
      node::EgressSetup{egress().settings, authority_, options_.only_to_suspend});
  co_await node_->start();
  workshop_ = std::make_unique<build::Workshop>(*node_, storage_, egress().settings, options_.workshop);
}

Task<> Machine::await_launcher_death() {
  async::Descriptor process(std::move(inheritance_.launcher_pidfd));
  co_await process.readable();
  spdlog::error("the launcher has died; the sandboxes keep running for the next server");
  std::_Exit(1);
}

Task<std::unique_ptr<vmm::Driver>> Machine::choose_driver(bool is_exposed) {
  const jail::Programs& programs = inheritance_.programs;
  // Which it is makes no difference to VMs that are adopted.
  if (options_.only_to_suspend)
    co_return programs.qemu ? vmm::qemu_driver(programs) : vmm::firecracker_driver(programs);
  if (options_.vmm == "qemu") co_return vmm::qemu_driver(programs);
  std::optional<std::string> obstacle = inheritance_.kvm_obstacle;
  if (options_.vmm == "firecracker" && obstacle)
    throw Error(Fault::unsupported, "Firecracker needs KVM: " + *obstacle);
  // A node can start no trial guest before it has a lease, so it goes by the processor.
  if (options_.vmm == "auto" && !obstacle && options_.role == Role::node) {
    if (!programs.firecracker || !programs.jailer) obstacle = "Firecracker and its jailer are not installed";
    if (!vmm::cpu_can_virtualize()) obstacle = "the processor shows no hardware virtualization";
  } else if (options_.vmm == "auto" && !obstacle) {
    obstacle = co_await node::firecracker_obstacle(launcher_, programs, storage_,
                                                   inheritance_.stock.base_disk.digest);
  }
  if (!obstacle) co_return vmm::firecracker_driver(programs);
  if (is_exposed) {
    throw Error(
        Fault::unsupported,
        fmt::format(
            "cannot use Firecracker: {}. Emulation isolates less, so a {} uses it only with --vmm qemu",
            *obstacle,
            options_.role == Role::node ? "cluster's node" : "server that listens beyond loopback"));
  }
  spdlog::warn("falling back on emulation, which is slower and isolates less: {}; see `airlock doctor`",
               *obstacle);
  co_return vmm::qemu_driver(programs);
}

}  // namespace airlock::cli
