#include "guest/swap.h"

#include <linux/magic.h>
#include <mntent.h>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <memory>
#include <mutex>
#include <ranges>
#include <sstream>
#include <thread>

#include "base/error.h"
#include "base/files.h"
#include "base/scope_guard.h"
#include "guest/wrappers.h"
#include "guest/writable_disk.h"

namespace airlock::guest {
namespace {

void for_each_mount(const char* table, const std::function<void(const mntent&)>& visit) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(::setmntent(table, "re"), ::endmntent);
  while (const mntent* entry = file ? ::getmntent(file.get()) : nullptr) visit(*entry);
}

void mount_upper_file(const fs::path& given) {
  struct statfs filesystem{};
  if (::statfs(given.c_str(), &filesystem) != 0 || filesystem.f_type != OVERLAYFS_SUPER_MAGIC ||
      !fs::is_regular_file(given))
    return;
  const fs::path path = fs::canonical(given);
  // This copies a template's file to the writable disk. The copy has holes, and a swap file must have none.
  const Fd file = Fd::open(path, O_RDWR);
  if (const auto size = static_cast<off_t>(size_of(file)))
    check(::fallocate(file.get(), 0, 0, size), "allocate " + path.string());
  const fs::path disk = "/run/airlock/disk";
  fs::create_directory(disk);
  check(::mount(kWritableDisk, disk.c_str(), "ext4", MS_NOATIME, nullptr), "mount the writable disk");
  const ScopeGuard unmount([&] { ::umount2(disk.c_str(), MNT_DETACH); });
  const fs::path upper = disk / "upper" / path.relative_path();
  check(::mount(upper.c_str(), path.c_str(), nullptr, MS_BIND, nullptr), "swap to " + path.string());
}

// Only mount_upper_file() uses that name for the disk. A file that is in use stays mounted.
void unmount_upper_files() {
  std::vector<std::string> paths;
  for_each_mount("/proc/self/mounts", [&](const mntent& entry) {
    if (std::string_view(entry.mnt_fsname) == kWritableDisk && fs::is_regular_file(entry.mnt_dir))
      paths.emplace_back(entry.mnt_dir);
  });
  for (const std::string& path : paths) ::umount(path.c_str());
}

void mount_files_named_by(const Arguments& argv, const fs::path& directory) {
  bool is_all = false;
  for (const std::string& word : argv | std::views::drop(1)) {
    mount_upper_file(directory / word);
    is_all = is_all || word.starts_with("-a") || word == "--all";
  }
  for_each_mount("/etc/fstab", [&](const mntent& entry) {
    if (is_all && std::string_view(entry.mnt_type) == MNTTYPE_SWAP) mount_upper_file(entry.mnt_fsname);
  });
}

// The arguments are still in the old program's memory. The `syscall` file has the call's number, and then its
// arguments in hexadecimal.
Arguments arguments_of_pending_exec(const fs::path& process) {
  constexpr size_t kMaxArguments = 64;
  std::string state;
  // The process wakes the agent just before it begins to wait.
  while ((state = read_file(process / "syscall")).starts_with("running"))
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  std::istringstream call(state);
  long number = -1;
  std::uint64_t path = 0;
  std::uint64_t table = 0;
  call >> number >> std::hex >> path >> table;
  if (number != SYS_execve) return {};
  const Fd memory = Fd::open(process / "mem", O_RDONLY);
  Arguments argv;
  for (std::uint64_t address = 0; argv.size() < kMaxArguments; table += sizeof address) {
    read_at(memory, {reinterpret_cast<char*>(&address), sizeof address}, table);
    if (address == 0) break;
    // The read is short where the mapping ends.
    std::array<char, PATH_MAX + 1> text{};
    check(::pread(memory.get(), text.data(), PATH_MAX, static_cast<off_t>(address)), "read an argument");
    argv.emplace_back(text.data());
  }
  return argv;
}

bool is_run_by_guests_root(const fs::path& process) {
  return read_file(process / "status").find("\nUid:\t0\t0\t") != std::string::npos &&
         fs::equivalent(process / "root", "/");
}

// One program's end must not unmount the file that another is about to use.
std::mutex swap_mounts_mutex;
int running_swap_programs = 0;

void unmount_after_exit(const Fd& process) {
  // The caller's next command may remove the file, so this thread must run first.
  const sched_param priority{.sched_priority = 1};
  ::sched_setscheduler(0, SCHED_FIFO, &priority);
  pollfd exited{.fd = process.get(), .events = POLLIN};
  ::poll(&exited, 1, -1);
  const std::scoped_lock lock(swap_mounts_mutex);
  if (--running_swap_programs == 0) unmount_upper_files();
}

}  // namespace

bool is_swap_program(const fs::path& program) {
  return program.filename() == "swapon" || program.filename() == "swapoff";
}

int run_swap_command(const Arguments& argv) {
  const Arguments command = wrapped_command(argv);
  if (::geteuid() != 0) exec_program(command);
  const ScopeGuard unmount(unmount_upper_files);
  if (argv[0].ends_with("swapon")) mount_files_named_by(argv, fs::current_path());
  return run_in_foreground(command);
}

void prepare_swap_at_launch(pid_t pid, const fs::path& program) {
  const fs::path process = "/proc/" + std::to_string(pid);
  if (!is_run_by_guests_root(process)) return;
  Fd running = open_pidfd(pid);
  const std::scoped_lock lock(swap_mounts_mutex);
  ++running_swap_programs;
  std::thread(unmount_after_exit, std::move(running)).detach();
  // If the wrapper is the caller, no file is left to mount.
  if (program.filename() == "swapon")
    mount_files_named_by(arguments_of_pending_exec(process), fs::read_symlink(process / "cwd"));
}

}  // namespace airlock::guest
