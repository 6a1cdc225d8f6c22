#include "guest/modules.h"

#include <linux/module.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <set>

#include "base/error.h"
#include "base/files.h"

namespace airlock::guest {
namespace {

constexpr const char* kOffered = "/run/airlock/modules";

// Each is numbered after those that it depends on.
void load_and_remove(const fs::path& directory) {
  const std::set<fs::path> in_order(fs::directory_iterator(directory), fs::directory_iterator{});
  for (const fs::path& module : in_order) {
    const int flags = module.extension() == ".ko" ? 0 : MODULE_INIT_COMPRESSED_FILE;
    const bool loaded = ::syscall(SYS_finit_module, Fd::open(module, O_RDONLY).get(), "", flags) == 0;
    // A module for hardware that this CPU lacks answers ENODEV.
    if (!loaded && errno != ENODEV && errno != EEXIST) throw os_error("load " + module.string());
  }
  fs::remove_all(directory);
}

}  // namespace

Modules load_boot_modules() {
  load_and_remove("/modules");
  Modules rest;
  for (const auto& entry : fs::directory_iterator("/later-modules"))
    rest[entry.path().filename()] = read_file(entry.path());
  fs::remove_all("/later-modules");
  return rest;
}

void offer_modules(const Modules& modules) {
  fs::create_directories(kOffered);
  for (const auto& [name, bytes] : modules)
    write_at(create_sparse(fs::path(kOffered) / name, 0, 0444), bytes, 0);
  write_existing("/proc/sys/kernel/modprobe", "/proc/" + std::to_string(::getpid()) + "/exe");
}

void load_offered_modules(std::string_view missed) {
  // The audit socket, which is turned off. sudo and su ask for it, and should not wait for all of these.
  if (missed == "net-pf-16-proto-9") return;
  const Fd one_at_a_time = lock_file(std::string(kOffered) + ".lock");
  if (fs::exists(kOffered)) load_and_remove(kOffered);
}

}  // namespace airlock::guest
