#include "node/guest/first_boot.h"

namespace airlock::node {
namespace {

constexpr Duration kReadyLimit = 10min;
// How long E2B waits for a start command that has no ready check.
constexpr Duration kUncheckedWait = 20s;

Task<bool> guest_has(Vm& vm, std::string path) {
  guest::Request request;
  request.set_user("root");
  request.mutable_stat()->set_path(std::move(path));
  const auto ask = [&]() -> Task<bool> {
    AgentCall call = co_await vm.call(request);
    try {
      co_await call.expect(guest::Reply::kEntry);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::disconnected) throw;
      co_return false;
    }
    co_return true;
  };
  // An image's own programs may have stopped the agent.
  co_return co_await async::with_timeout(5min, "the guest's reply", ask());
}

// Returns the exit status as a shell would report it.
Task<int> run_script(Vm& vm, std::string user, std::string script, Output output) {
  guest::Request request;
  request.set_user(std::move(user));
  request.mutable_start()->add_argv(co_await guest_has(vm, "/bin/bash") ? "/bin/bash" : "/bin/sh");
  for (const char* word : {"-l", "-c"}) request.mutable_start()->add_argv(word);
  request.mutable_start()->add_argv(std::move(script));
  AgentCall call = co_await vm.call(request);
  Frame frame;
  while (!(frame = co_await call.next()).is(guest::Reply::kExited)) {
    if (output) output(frame.bytes);
  }
  const guest::Exited& exited = frame.reply.exited();
  co_return exited.signal() != 0 ? 128 + exited.signal() : exited.code();
}

Task<> await_ready(Vm& vm, const GuestProfile& profile, const Output& output) {
  if (profile.ready.empty()) co_return co_await async::sleep(kUncheckedWait);
  while (co_await run_script(vm, "", profile.ready, output) != 0) co_await async::sleep(1s);
}

Task<> run_start_command(Vm& vm, const GuestProfile& profile, const Output& output) {
  // The start command may exit with status 0, as it does after putting a daemon in the background.
  if (const int status = profile.start.empty() ? 0 : co_await run_script(vm, "", profile.start, output))
    throw Error(ErrorCode::invalid_argument, fmt::format("the start command exited with status {}", status));
  co_await async::forever();
}

Task<> await_systemd(Vm& vm, const Output& output) {
  // The command fails until systemd is listening. A degraded system has also finished starting.
  const char* script = "systemctl is-system-running --wait 2>/dev/null | grep -qE '^(running|degraded)'";
  while (co_await run_script(vm, "root", script, output) != 0) co_await async::sleep(200ms);
}

}  // namespace

guest::Init identity_of(const GuestProfile& profile, Variables own_env, Variables host_env) {
  own_env.insert(profile.env.begin(), profile.env.end());
  own_env.merge(host_env);
  guest::Init init;
  add_variables(*init.mutable_env(), own_env);
  init.set_default_user(profile.user);
  init.set_workdir(profile.workdir);
  return init;
}

Task<bool> has_services(Vm& vm, const GuestProfile& profile) {
  co_return !profile.start.empty() || co_await guest_has(vm, "/run/systemd/system");
}

Task<> start_services(Vm& vm, const GuestProfile& profile, Output output) {
  constexpr size_t kQuotedOutputBytes = 1500;
  std::string tail;
  const Output record_output = [&](std::string_view bytes) {
    tail += bytes;
    tail.erase(0, tail.size() - std::min(tail.size(), kQuotedOutputBytes));
    if (output) output(bytes);
  };
  const auto error = co_await async::attempt([&]() -> Task<> {
    if (co_await guest_has(vm, "/run/systemd/system"))
      co_await async::with_timeout(kReadyLimit, "systemd's start", await_systemd(vm, record_output));
    if (profile.start.empty() && profile.ready.empty()) co_return;
    co_await async::race(
        run_start_command(vm, profile, record_output),
        async::with_timeout(kReadyLimit, "the ready check", await_ready(vm, profile, record_output)));
  }());
  if (!error) co_return;
  throw Error(error->code(),
              error->what() + (trim(tail).empty() ? "" : "; the last output: " + printable(trim(tail))));
}

Task<> load_nfs_client(Vm& vm) {
  guest::Request request;
  request.mutable_mount_volumes();
  co_await async::with_timeout(5min, "loading the NFS client", vm.call_agent(std::move(request)));
}

Task<> load_volume_server(Vm& vm) {
  co_await vm.initialize({});
  if (co_await async::with_timeout(5min, "loading the NFS server",
                                   run_script(vm, "root", "modprobe -a nfsd ipvlan", {})) != 0)
    throw Error(ErrorCode::internal, "the guest's kernel cannot load its NFS server");
  co_await vm.sync();
}

Task<> warm_up(Vm& vm, guest::Init identity, std::string script, std::string once) {
  // Each of the first few runs takes kernel paths that the earlier ones did not. The repetition also matters
  // before a snapshot: with a single run, a pool miss is measurably slower.
  for (int run = 0; run < 4; ++run) {
    co_await vm.initialize(identity);
    if (co_await guest_has(vm, "/bin/sh"))
      co_await async::with_timeout(90s, "warming up the guest",
                                   run_script(vm, "", script + "\n" + std::exchange(once, ""), {}));
  }
}

}  // namespace airlock::node
