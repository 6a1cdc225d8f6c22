#include "bench/host_memory.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/scope_guard.h"
#include "base/text.h"
#include "bench/timing.h"

namespace airlock::bench {
namespace {

void for_each_file_below(const fs::path& directory, const std::function<void(const Fd&)>& visit) {
  std::set<std::pair<dev_t, ino_t>> seen;
  for (const auto& entry : fs::recursive_directory_iterator(directory)) {
    struct stat status{};
    if (::lstat(entry.path().c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
        seen.emplace(status.st_dev, status.st_ino).second)
      visit(Fd::open(entry.path(), O_RDONLY));
  }
}

size_t cached_pages_of(const Fd& file) {
  const size_t size = size_of(file);
  void* mapped = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file.get(), 0);
  if (mapped == MAP_FAILED) throw os_error("map a file");
  const ScopeGuard unmap([&] { ::munmap(mapped, size); });
  std::vector<unsigned char> flags((size + kPageBytes - 1) / kPageBytes);
  check(::mincore(mapped, size, flags.data()), "find a file's cached pages");
  return static_cast<size_t>(
      std::ranges::count_if(flags, [](unsigned char each) { return (each & 1U) != 0; }));
}

}  // namespace

HostMemory HostMemory::measure(const fs::path& scratch) {
  HostMemory used;
  for (const auto& entry : fs::directory_iterator("/proc")) {
    const auto pid = parse_number<pid_t>(entry.path().filename().native());
    if (!pid || *pid == ::getpid()) continue;
    const fs::path sizes = entry.path() / "smaps_rollup";
    used.process_mib +=
        (kib_in(sizes, "Pss_Anon") + kib_in(sizes, "Pss_Shmem") + kib_in(entry.path() / "status", "VmPTE")) /
        1024;
  }
  for_each_file_below(scratch, [&](const Fd& file) {
    used.cache_mib += static_cast<double>(cached_pages_of(file) * kPageBytes) / kMiB;
  });
  return used;
}

void evict_files_below(const fs::path& scratch) {
  for_each_file_below(scratch, [](const Fd& file) {
    check(::fdatasync(file.get()), "flush a file");
    ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
  });
}

}  // namespace airlock::bench
