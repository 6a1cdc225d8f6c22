#include "guest/usage.h"

#include <sys/statvfs.h>

#include "base/files.h"
#include "base/text.h"

namespace airlock::guest {
namespace {

// Returns the numbers on the line of `table` that begins with that word.
std::vector<std::uint64_t> numbers_after(std::string_view word, std::string_view table) {
  std::vector<std::uint64_t> numbers;
  for (const std::string_view line : split(table, '\n')) {
    if (split_once(line, ' ').first != word) continue;
    for (const std::string_view field : split(line, ' ')) {
      if (const auto number = parse_number<std::uint64_t>(field)) numbers.push_back(*number);
    }
    break;
  }
  return numbers;
}

}  // namespace

CpuTicks read_cpu_ticks() {
  // proc_stat(5): user, nice, system, idle, iowait, irq, softirq.
  const auto ticks = numbers_after("cpu", read_file("/proc/stat"));
  return {ticks.at(0) + ticks.at(1) + ticks.at(2) + ticks.at(5) + ticks.at(6), ticks.at(3), ticks.at(4)};
}

std::uint64_t read_clean_cache_bytes() {
  const std::string memory = read_file("/proc/meminfo");
  const auto bytes = [&](const char* name) { return numbers_after(name, memory).at(0) * 1024; };
  const std::uint64_t cache = bytes("Active(file):") + bytes("Inactive(file):") + bytes("SReclaimable:");
  return cache - std::min(cache, bytes("Dirty:") + bytes("Writeback:"));
}

void report_usage(const Call& call) {
  Reply reply;
  Usage& usage = *reply.mutable_usage();

  const CpuTicks ticks = read_cpu_ticks();
  usage.set_busy_ticks(ticks.busy);
  usage.set_idle_ticks(ticks.idle + ticks.waiting_for_io);

  const std::string memory = read_file("/proc/meminfo");
  const auto bytes = [&](const char* name) { return numbers_after(name, memory).at(0) * 1024; };
  usage.set_memory_total(bytes("MemTotal:"));
  usage.set_memory_used(usage.memory_total() - bytes("MemAvailable:"));
  usage.set_memory_cached(bytes("Cached:"));

  struct statvfs disk{};
  check(::statvfs("/", &disk), "measure the disk");
  usage.set_disk_total(disk.f_blocks * disk.f_frsize);
  usage.set_disk_used((disk.f_blocks - disk.f_bfree) * disk.f_frsize);
  call.send(reply);
}

}  // namespace airlock::guest
