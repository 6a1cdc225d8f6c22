// Reports the guest's CPU, memory and disk usage.
#pragma once

#include "guest/call.h"

namespace airlock::guest {

// Since the boot, for all CPUs together, in hundredths of a second.
struct CpuTicks {
  std::uint64_t busy = 0;
  std::uint64_t idle = 0;
  std::uint64_t waiting_for_io = 0;
};

CpuTicks read_cpu_ticks();
// The cached file pages, inodes and directory entries that have no unwritten changes.
std::uint64_t read_clean_cache_bytes();

void report_usage(const Call& call);

}  // namespace airlock::guest
