#include "guest/wrappers.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "base/guest_paths.h"
#include "base/text.h"

namespace airlock::guest {

fs::path install_wrapper(const std::string& name) {
  const fs::path directory = "/usr/local/sbin";
  // A full disk, or a file of that name, must not fail a boot.
  std::error_code ignored;
  fs::create_directories(directory, ignored);
  fs::create_symlink(guest_path::kAgent, directory / name, ignored);
  return directory / name;
}

std::optional<fs::path> find_wrapped_program(const fs::path& name) {
  const std::string search = environment_variable("PATH").value_or("") + ":/usr/sbin:/usr/bin:/sbin:/bin";
  for (const std::string_view directory : split(search, ':')) {
    fs::path candidate = directory / name;
    std::error_code missing;
    if (candidate.is_absolute() && ::access(candidate.c_str(), X_OK) == 0 &&
        !fs::equivalent(candidate, guest_path::kAgent, missing))
      return candidate;
  }
  return std::nullopt;
}

Arguments wrapped_command(Arguments argv) {
  const fs::path name = fs::path(argv.at(0)).filename();
  const auto program = find_wrapped_program(name);
  if (!program) throw Error(ErrorCode::not_found, name.string() + " is not installed");
  argv[0] = *program;
  return argv;
}

int run_in_foreground(const Arguments& argv) {
  sigset_t all;
  ::sigfillset(&all);
  ::sigprocmask(SIG_BLOCK, &all, nullptr);
  ::signal(SIGCHLD, SIG_DFL);
  const pid_t child = fork_child([&] {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    exec_program(argv);
  });
  for (int status = 0;;) {
    if (check(::waitpid(child, &status, WNOHANG), "wait for " + argv[0]) == child)
      return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    if (const int number = ::sigwaitinfo(&all, nullptr); number > 0 && number != SIGCHLD)
      ::kill(child, number);
  }
}

}  // namespace airlock::guest
