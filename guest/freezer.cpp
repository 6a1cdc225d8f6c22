#include "guest/freezer.h"

#include <poll.h>
#include <unistd.h>

#include <condition_variable>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace airlock::guest {
namespace {

constexpr const char* kCgroups = "/sys/fs/cgroup";

std::mutex freezer_mutex;
std::condition_variable thawed;
bool frozen = false;
std::vector<fs::path> frozen_here;

// Ignores errors, because a process or a cgroup can disappear at any time.
bool try_write(const fs::path& file, std::string_view content) {
  try {
    write_existing(file, content);
    return true;
  } catch (const Error&) {
    return false;
  }
}

// Processes start in the root cgroup, which cannot be frozen. Returns whether any process was moved.
bool move_out_of_root(const fs::path& cgroup) {
  bool moved = false;
  const std::string members = read_file(fs::path(kCgroups) / "cgroup.procs");
  for (const std::string_view pid : split(trim(members), '\n')) {
    // Kernel threads have no address space.
    const std::string sizes = read_file_if_present(fs::path("/proc") / pid / "statm").value_or("0");
    if (pid != std::to_string(::getpid()) && !sizes.starts_with('0'))
      moved = try_write(cgroup / "cgroup.procs", pid) || moved;
  }
  return moved;
}

}  // namespace

void freeze_processes(const Call& call) {
  const std::scoped_lock lock(freezer_mutex);
  pollfd hang_up{.fd = call.socket(), .events = POLLRDHUP};
  if (::poll(&hang_up, 1, 0) > 0) return;
  frozen = true;
  // systemd moves the agent into a cgroup of its own, which would be frozen too.
  write_existing(fs::path(kCgroups) / "cgroup.procs", "0");
  const fs::path own = fs::path(kCgroups) / "sandbox";
  fs::create_directory(own);
  for (const auto& entry : fs::directory_iterator(kCgroups)) {
    const fs::path control = entry.path() / "cgroup.freeze";
    if (entry.is_directory() && read_file_if_present(control) == "0\n" && try_write(control, "1"))
      frozen_here.push_back(control);
  }
  // Repeat, to catch the processes that were forked meanwhile.
  while (move_out_of_root(own)) {
  }
}

void await_frozen_processes() {
  std::unique_lock lock(freezer_mutex);
  for (const fs::path& control : std::vector(frozen_here)) {
    const fs::path events = control.parent_path() / "cgroup.events";
    while (frozen && read_file_if_present(events).value_or("").find("frozen 0") != std::string::npos)
      thawed.wait_for(lock, std::chrono::milliseconds(5));
  }
}

void thaw_processes() {
  const std::scoped_lock lock(freezer_mutex);
  for (const fs::path& control : std::exchange(frozen_here, {})) try_write(control, "0");
  frozen = false;
  thawed.notify_all();
}

std::unique_lock<std::mutex> while_thawed() {
  std::unique_lock lock(freezer_mutex);
  thawed.wait(lock, [] { return !frozen; });
  return lock;
}

}  // namespace airlock::guest
