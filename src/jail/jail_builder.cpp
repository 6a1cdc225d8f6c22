#include "jail/jail_builder.h"

#include <unistd.h>

#include <csignal>

#include "base/embedded.h"
#include "base/files.h"
#include "jail/interception.h"
#include "jail/mounts.h"
#include "jail/network.h"
#include "jail/privileges.h"

AIRLOCK_EMBEDDED(open_read_only_library)

namespace airlock::jail {
namespace {

const fs::path& installed(const std::optional<fs::path>& program, const std::string& name) {
  if (!program) throw Error(ErrorCode::unsupported, name + " is not installed");
  if (!fs::exists(*program)) throw Error(ErrorCode::unsupported, program->string() + " has been removed");
  return *program;
}

// A write beyond the file size limit raises SIGXFSZ, on which Firecracker exits. With the signal blocked, the
// write just fails.
[[noreturn]] void exec_vmm(const Arguments& argv) {
  sigset_t blocked;
  ::sigemptyset(&blocked);
  ::sigaddset(&blocked, SIGXFSZ);
  ::sigprocmask(SIG_SETMASK, &blocked, nullptr);
  std::signal(SIGPIPE, SIG_DFL);
  ::execv(argv.at(0).c_str(), c_array(argv).data());
  throw os_error("run " + argv[0]);
}

}  // namespace

void write_preloaded_library(const fs::path& path) {
  write_at(create_sparse(path, 0, 0555), open_read_only_library(), 0);
}

JailedProcess JailBuilder::start(const VmId& vm, const launcher::Launch& launch, const Fd& output) const {
  return clone_into(CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS,
                    [&] { enter(vm, launch, output); });
}

void JailBuilder::enter(const VmId& vm, const launcher::Launch& launch, const Fd& output) const {
  drop_inherited_state({output.get(), output.get()});
  const uid_t uid = account_for_this_process().uid;
  const Fd tap = create_tap(uid);
  intercept_traffic(launch.serves_volume() ? GuestNetwork::volume : GuestNetwork::sandbox);
  enter_private_mounts();
  cgroups_.join(vm);

  const Arguments arguments(launch.arguments().begin(), launch.arguments().end());
  if (launch.program() == launcher::FIRECRACKER) {
    const std::string& format = launch.earlier_format();
    run_firecracker(
        vm, format.empty() ? config_.programs : VmmPrograms::kept_for(config_.kept_firecrackers, format),
        arguments, uid);
  }
  if (launch.program() == launcher::QEMU) run_qemu(vm, arguments, tap, uid);
  throw Error(ErrorCode::unsupported, "the launcher does not support that VMM");
}

// The VMM can write to the files that the server put in `rw`, but cannot add files.
void JailBuilder::bind_vm_files(const VmId& vm, const fs::path& root) const {
  const fs::path own = config_.vms.relative_path() / vm.str();
  bind(open_beneath("/", own / "ro"), root / "ro", MountAccess::read_only_data);
  bind(open_beneath("/", own / "rw"), root / "rw", MountAccess::data);
}

void JailBuilder::run_qemu(const VmId& vm, const Arguments& arguments, const Fd& tap, uid_t uid) const {
  const fs::path& qemu = installed(config_.programs.qemu, "QEMU");
  const fs::path& root = config_.mount_point;
  mount_tmpfs(root, kMiB);
  bind_vm_files(vm, root);
  const auto share = [&](const fs::path& path, MountAccess access) {
    if (fs::exists(path)) bind(Fd::open(path, O_PATH), root / path.relative_path(), access);
  };
  share(qemu, MountAccess::read_only_code);
  for (const char* path : {"/lib", "/lib64", "/usr/lib"}) share(path, MountAccess::read_only_code);
  for (const char* path : {"/usr/share/qemu", "/usr/share/seabios"}) share(path, MountAccess::read_only_data);
  for (const char* path : {"/dev/null", "/dev/urandom"}) share(path, MountAccess::device);
  write_preloaded_library(root / "preload.so");
  fs::create_directory(root / "run");
  check(::chown((root / "run").c_str(), uid, uid), "give the VMM its own uid");
  pivot_into(root);

  check(::dup2(tap.get(), kTapDescriptor), "pass the tap");
  check(::fcntl(kTapDescriptor, F_SETFD, 0), "pass the tap");
  ::setenv("LD_PRELOAD", "/preload.so", 1);
  become({uid, uid});
  qemu_filter_.enforce();
  Arguments argv = {qemu};
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  exec_vmm(argv);
}

// Firecracker's own jailer performs the last steps: changing the root, creating the devices and changing the
// uid.
void JailBuilder::run_firecracker(const VmId& vm, const VmmPrograms& programs, const Arguments& arguments,
                                  uid_t uid) const {
  const fs::path& firecracker = installed(programs.firecracker, "Firecracker");
  // The jailer copies the Firecracker program into this tmpfs.
  mount_tmpfs(config_.mount_point, fs::file_size(firecracker) + kMiB);
  bind_vm_files(vm, config_.mount_point / firecracker.filename() / vm.str() / "root");
  drop_groups();
  forbid_new_privileges();
  firecracker_filter_.enforce();
  Arguments argv = {installed(programs.jailer, "Firecracker's jailer"),
                    "--id",
                    vm.str(),
                    "--exec-file",
                    firecracker,
                    "--uid",
                    std::to_string(uid),
                    "--gid",
                    std::to_string(uid),
                    "--chroot-base-dir",
                    config_.mount_point,
                    "--"};
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  exec_vmm(argv);
}

}  // namespace airlock::jail
