#include "bench/bare_vmm.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>

#include "base/scope_guard.h"
#include "bench/timing.h"
#include "jail/jail_builder.h"
#include "jail/network.h"
#include "node/guest/agent_call.h"
#include "node/guest/agent_connector.h"

namespace airlock::bench {
namespace {

node::SnapshotFiles only_snapshot_of(const DataDir& server) {
  for (const auto& item : fs::recursive_directory_iterator(server.store() / "cache")) {
    if (item.path().filename() == "state") return {item.path().parent_path()};
  }
  throw Error(ErrorCode::internal, "the server has no snapshot");
}

Task<Fd> connect_control(fs::path path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.native().copy(address.sun_path, sizeof address.sun_path - 1);
  Fd socket(check(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "open a socket"));
  while (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) < 0)
    co_await async::sleep(1ms);
  co_return socket;
}

Task<> run_until_output(Fd unconnected, Arguments command) {
  auto socket = std::make_unique<async::Descriptor>(std::move(unconnected));
  co_await node::connect_to_agent(*socket);
  guest::Request request;
  request.set_user("user");
  for (const std::string& word : command) request.mutable_start()->add_argv(word);
  node::AgentCall call = co_await node::AgentCall::begin(std::move(socket), request);
  co_await call.expect(guest::Reply::kStarted);
  if ((co_await call.next()).kind != FrameKind::stdout_data)
    throw Error(ErrorCode::internal, "the bare VM's command failed");
}

Task<StartTimes> restore_and_run(std::string vmm, fs::path directory, Arguments command, Fd unconnected,
                                 Clock::time_point began) {
  StartTimes times;
  const auto machine = vmm::attach(
      vmm, {.control = co_await connect_control(directory / jail::kControlSocket), .directory = directory});
  co_await machine->start(vmm::StartMode::restore, {});
  times.created = Clock::now() - began;

  co_await run_until_output(std::move(unconnected), std::move(command));
  times.first_output = Clock::now() - began;
  co_return times;
}

}  // namespace

BareVmm::BareVmm(const std::string& vmm, const DataDir& server, fs::path scratch)
    : snapshot_(only_snapshot_of(server)), scratch_(std::move(scratch)) {
  const jail::VmmPrograms programs = jail::VmmPrograms::find();
  driver_ = vmm == "qemu" ? vmm::qemu_driver(programs) : vmm::firecracker_driver(programs);
  program_ = (vmm == "qemu" ? programs.qemu : programs.firecracker).value_or("");
}

BareVmm::Started BareVmm::spawn(const fs::path& directory, const std::function<void()>& in_namespace) const {
  Arguments argv = driver_->arguments(vmm::StartMode::restore, {});
  argv.insert(argv.begin(), program_);
  const Fd original_namespace = Fd::open("/proc/thread-self/ns/net", O_RDONLY);
  check(::unshare(CLONE_NEWNET), "make a network namespace");
  const ScopeGuard restore_namespace([&] {
    if (::setns(original_namespace.get(), CLONE_NEWNET) < 0) std::abort();
  });
  Fd tap = jail::create_tap(0);
  // Firecracker opens the tap by name, which fails while another process has it open.
  if (traits().program != launcher::QEMU) tap.reset();
  Fd socket(check(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "open a socket"));
  const Fd dev_null = Fd::open("/dev/null", O_RDWR);
  in_namespace();
  const auto began = Clock::now();
  const pid_t pid = fork_child([&] {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    check(::chdir(directory.c_str()), "enter the VM's directory");
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO})
      check(::dup2(dev_null.get(), stream), "redirect a stream");
    if (tap) check(::dup2(tap.get(), jail::kTapDescriptor), "pass the tap");
    if (tap) check(::fcntl(jail::kTapDescriptor, F_SETFD, 0), "pass the tap");
    if (tap) ::setenv("LD_PRELOAD", "./preload.so", 1);
    exec_program(argv);
  });
  return {pid, std::move(socket), began};
}

Task<BareVmm::Running> BareVmm::start(Arguments command, std::function<void()> in_namespace) const {
  const fs::path directory = scratch_ / VmId::random().str();
  co_await async::offload([&] {
    node::lay_out_vm(directory, snapshot_, {});
    fs::create_directories((directory / jail::kControlSocket).parent_path());
    // Without a jail, only this library stops QEMU's balloon from punching holes in the server's memory file.
    if (traits().program == launcher::QEMU) jail::write_preloaded_library(directory / "preload.so");
  });
  Started vm = spawn(directory, in_namespace);
  const StartTimes times = co_await async::with_timeout(
      60min, "the bare VMM",
      restore_and_run(traits().name, directory, std::move(command), std::move(vm.socket), vm.began));
  co_return Running{vm.pid, directory, times};
}

Task<> BareVmm::Running::run(Arguments command) const {
  return run_until_output(std::move(jail::make_sockets_in_network_of(open_pidfd(pid), 1).at(0)),
                          std::move(command));
}

Task<> BareVmm::Running::end() const {
  ::kill(pid, SIGKILL);
  co_await async::offload([this] {
    wait_for_child(pid);
    fs::remove_all(directory);
  });
}

Task<StartTimes> BareVmm::time_restore() const {
  const Running vm = co_await start(timed_command());
  co_await vm.end();
  co_return vm.times;
}

}  // namespace airlock::bench
