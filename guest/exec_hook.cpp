#include "guest/exec_hook.h"

#include <sys/fanotify.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "base/error.h"
#include "base/scope_guard.h"
#include "guest/swap.h"
#include "guest/trust/launch.h"

namespace airlock::guest {
namespace {

// It is set once, before any other thread reads it.
int fanotify_group = -1;

void prepare_for(pid_t pid, const fs::path& program) {
  if (is_swap_program(program)) return prepare_swap_at_launch(pid, program);
  prepare_trust_at_launch("/proc/" + std::to_string(pid), program);
}

void allow(const Fd& program) {
  const fanotify_response response{.fd = program.get(), .response = FAN_ALLOW};
  // This fails only if the process has been killed.
  [[maybe_unused]] const ssize_t written = ::write(fanotify_group, &response, sizeof response);
}

// A failure is normal: the file may be no JDK or browser at all, or its store may be read-only. A write may
// also wait for disk space, and the program then starts without it.
void prepare_and_allow(const std::shared_ptr<Fd>& file, pid_t pid, const fs::path& program) {
  constexpr std::chrono::seconds kPreparationLimit(10);
  const ScopeGuard always([&] { allow(*file); });
  std::packaged_task<void()> preparation([=] { prepare_for(pid, program); });
  const std::future<void> prepared = preparation.get_future();
  try {
    std::thread(std::move(preparation)).detach();
  } catch (const std::system_error&) {
    return;
  }
  prepared.wait_for(kPreparationLimit);
}

void answer(const fanotify_event_metadata& event) {
  const auto file = std::make_shared<Fd>(event.fd);
  try {
    const fs::path program = fs::read_symlink(file->proc_path());
    // On another thread, so that other programs start meanwhile.
    if (is_swap_program(program) || needs_trust_at_launch(program))
      return std::thread(prepare_and_allow, file, event.pid, program).detach();
  } catch (const std::exception&) {
    return allow(*file);
  }
  ::fanotify_mark(fanotify_group,
                  FAN_MARK_ADD | FAN_MARK_IGNORED_MASK | FAN_MARK_IGNORED_SURV_MODIFY | FAN_MARK_EVICTABLE,
                  FAN_OPEN_EXEC_PERM, file->get(), nullptr);
  allow(*file);
}

[[noreturn]] void answer_forever() {
  for (;;) {
    fanotify_event_metadata event{};
    if (::read(fanotify_group, &event, sizeof event) == sizeof event && event.fd >= 0) answer(event);
  }
}

}  // namespace

void open_exec_hook() {
  // With a limited queue, the kernel would refuse an exec when memory is short.
  fanotify_group =
      check(::fanotify_init(FAN_CLASS_CONTENT | FAN_CLOEXEC | FAN_UNLIMITED_QUEUE | FAN_UNLIMITED_MARKS,
                            O_RDONLY | O_CLOEXEC),
            "watch for programs");
}

void start_exec_hook() {
  std::thread(answer_forever).detach();
  extend_exec_hook("/");
}

void extend_exec_hook(const fs::path& path) {
  check(::fanotify_mark(fanotify_group, FAN_MARK_ADD | FAN_MARK_FILESYSTEM, FAN_OPEN_EXEC_PERM, AT_FDCWD,
                        path.c_str()),
        "watch the programs in " + path.string());
}

}  // namespace airlock::guest
