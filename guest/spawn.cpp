#include "guest/spawn.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <map>

#include "base/process.h"
#include "base/text.h"
#include "guest/kernel_log.h"

namespace airlock::guest {
namespace {

using Environment = std::map<std::string, std::string>;

// Everything that the child needs, prepared in advance, because the child shares the agent's memory and must
// not allocate.
struct Plan {
  const char* program;
  char** argv;
  char** envp;
  const char* cwd;
  const User& user;
  const std::vector<gid_t>& groups;
  std::array<int, 3> stdio;
  bool on_terminal;
  bool enters_cwd_as_root;
  int failure = 0;
};

// Raw system calls, since glibc would change the credentials of each of the agent's threads too.
bool become(const User& user, const std::vector<gid_t>& groups) {
  return ::syscall(SYS_setgroups, groups.size(), groups.data()) == 0 &&
         ::syscall(SYS_setresgid, user.gid, user.gid, user.gid) == 0 &&
         ::syscall(SYS_setresuid, user.uid, user.uid, user.uid) == 0;
}

int run_child(void* argument) {
  Plan& plan = *static_cast<Plan*>(argument);
  sigset_t none;
  ::sigemptyset(&none);
  const bool ready = ::setsid() >= 0 && ::dup2(plan.stdio[0], 0) >= 0 && ::dup2(plan.stdio[1], 1) >= 0 &&
                     ::dup2(plan.stdio[2], 2) >= 0 && (!plan.on_terminal || ::ioctl(0, TIOCSCTTY, 0) == 0) &&
                     (!plan.enters_cwd_as_root || ::chdir(plan.cwd) == 0) && become(plan.user, plan.groups) &&
                     (plan.enters_cwd_as_root || ::chdir(plan.cwd) == 0) &&
                     ::sigprocmask(SIG_SETMASK, &none, nullptr) == 0;
  if (ready) ::execve(plan.program, plan.argv, plan.envp);
  plan.failure = errno;
  return 127;
}

Environment environment_for(const Caller& caller, const Start& start) {
  Environment env = {{"PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
                     {"HOME", caller.user.home},
                     {"USER", caller.user.name},
                     {"LOGNAME", caller.user.name}};
  // Otherwise line editors would treat each byte of a multi-byte character as a separate key.
  if (start.has_terminal()) env["LANG"] = "C.UTF-8";
  for (const Variable& variable : caller.defaults->env()) env[variable.name()] = variable.value();
  for (const Variable& variable : start.env()) env[variable.name()] = variable.value();
  return env;
}

std::string locate(const std::string& program, const std::string& search, const fs::path& cwd) {
  if (program.find('/') != std::string::npos) return program;
  for (const std::string_view directory : split(search, ':')) {
    const fs::path candidate = cwd / directory / program;
    if (::access(candidate.c_str(), X_OK) == 0 && !fs::is_directory(candidate)) return candidate;
  }
  throw Error(ErrorCode::not_found, "cannot run " + in_quotes(program) + ": command not found");
}

// These two functions store the agent's ends in `spawned`, and return the child's ends.
std::array<Fd, 3> open_terminal(Spawned& spawned, const TerminalSize& size) {
  spawned.output = Fd::open("/dev/ptmx", O_RDWR | O_NOCTTY);
  spawned.input = spawned.output.duplicate();
  check(::unlockpt(spawned.output.get()), "unlock a terminal");
  set_terminal_size(spawned.output.get(), size);
  const Fd peer(
      check(::ioctl(spawned.output.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC), "open a terminal"));
  termios modes{};
  check(::tcgetattr(peer.get(), &modes), "read a terminal's modes");
  modes.c_iflag |= IUTF8;
  check(::tcsetattr(peer.get(), TCSANOW, &modes), "set a terminal's modes");
  return {peer.duplicate(), peer.duplicate(), peer.duplicate()};
}

std::array<Fd, 3> open_pipes(Spawned& spawned, bool open_stdin) {
  Pipe input = open_stdin ? Pipe::make() : Pipe{.read_end = Fd::open("/dev/null", O_RDONLY)};
  Pipe output = Pipe::make();
  Pipe errors = Pipe::make();
  spawned.input = std::move(input.write_end);
  spawned.output = std::move(output.read_end);
  spawned.errors = std::move(errors.read_end);
  return {std::move(input.read_end), std::move(output.write_end), std::move(errors.write_end)};
}

}  // namespace

void set_terminal_size(int terminal, const TerminalSize& size) {
  if (size.rows() > UINT16_MAX || size.cols() > UINT16_MAX) {
    throw Error(ErrorCode::invalid_argument, "a terminal has at most 65535 rows and columns");
  }
  const winsize window{.ws_row = static_cast<std::uint16_t>(size.rows()),
                       .ws_col = static_cast<std::uint16_t>(size.cols())};
  check(::ioctl(terminal, TIOCSWINSZ, &window), "size a terminal");
}

Spawned spawn(const Caller& caller, const Start& start) {
  if (start.argv().empty()) throw Error(ErrorCode::invalid_argument, "the command is empty");
  const fs::path cwd = caller.resolve(start.cwd());
  if (!fs::is_directory(cwd))
    throw Error(ErrorCode::invalid_argument, "cwd " + in_quotes(cwd.native()) + " does not exist");

  const Environment env = environment_for(caller, start);
  Arguments variables;
  for (const auto& [name, value] : env) variables.emplace_back(name).append("=").append(value);
  const Arguments arguments(start.argv().begin(), start.argv().end());
  const std::string program = locate(arguments[0], env.at("PATH"), cwd);

  Spawned spawned{.kernel_log = follow_kernel_log()};
  const auto stdio = start.has_terminal() ? open_terminal(spawned, start.terminal())
                                          : open_pipes(spawned, start.open_stdin());
  const std::array ours = {&spawned.input, &spawned.output, &spawned.errors};
  for (size_t i = 0; i < ours.size(); ++i) {
    if (!*ours.at(i)) continue;
    set_nonblocking(ours.at(i)->get());
    // Otherwise the program could not open /dev/stdout and similar paths.
    check(::fchown(stdio.at(i).get(), caller.user.uid, static_cast<gid_t>(-1)), "set a pipe's owner");
  }

  auto argv = c_array(arguments);
  auto envp = c_array(variables);
  const auto groups = groups_of(caller.user);
  Plan plan{.program = program.c_str(),
            .argv = argv.data(),
            .envp = envp.data(),
            .cwd = cwd.c_str(),
            .user = caller.user,
            .groups = groups,
            .stdio = {stdio[0].get(), stdio[1].get(), stdio[2].get()},
            .on_terminal = start.has_terminal(),
            .enters_cwd_as_root = caller.enters_directory_as_root};
  alignas(16) std::array<char, 16384> stack;
  spawned.pid =
      check(::clone(run_child, stack.end(), CLONE_VM | CLONE_VFORK | SIGCHLD, &plan), "start a process");
  if (plan.failure != 0)
    throw os_error("run " + in_quotes(program) + " in " + in_quotes(cwd.native()), plan.failure);
  return spawned;
}

}  // namespace airlock::guest
