#include "guest/cache_reclaim.h"

#include <atomic>
#include <thread>

#include "base/files.h"
#include "guest/usage.h"

namespace airlock::guest {
namespace {

constexpr std::chrono::seconds kIdleCheckInterval{5};
constexpr std::chrono::seconds kFirstIdlePeriod{10};
constexpr std::chrono::seconds kLongestIdlePeriod{640};
// 5% of one CPU, over one interval.
constexpr std::uint64_t kMaxIdleTicks = 25;
constexpr std::uint64_t kMinCacheGrowth = 16 * kMiB;

std::atomic<std::uint64_t> cache_in_snapshot = 0;
// A smaller cache is not worth dropping.
std::atomic<std::uint64_t> cache_threshold = UINT64_MAX;

class CacheReclaimer {
 public:
  void check() {
    const CpuTicks now = read_cpu_ticks();
    // The kernel's count of I/O waits can decrease.
    const bool was_idle = now.busy + now.waiting_for_io <= active_ticks_ + kMaxIdleTicks;
    active_ticks_ = now.busy + now.waiting_for_io;
    idle_for_ = was_idle ? idle_for_ + kIdleCheckInterval : std::chrono::seconds(0);
    if (idle_for_ < idle_period_ || read_clean_cache_bytes() < cache_threshold) return;
    // 3 means file pages, inodes and directory entries. Compaction would free more whole blocks for the
    // balloon, but it also moves pages that guests share, which makes them private.
    write_existing("/proc/sys/vm/drop_caches", "3");
    cache_threshold = read_clean_cache_bytes() + kMinCacheGrowth;
    idle_period_ = std::min(2 * idle_period_, kLongestIdlePeriod);
  }

 private:
  std::uint64_t active_ticks_ = 0;
  std::chrono::seconds idle_for_{0};
  std::chrono::seconds idle_period_ = kFirstIdlePeriod;
};

// The guest's root can hide or protect the files in /proc. The cache then stays.
void unless_proc_is_hidden(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception&) {
    return;
  }
}

}  // namespace

void start_cache_reclaim() {
  std::thread([] {
    for (CacheReclaimer reclaimer;;) {
      std::this_thread::sleep_for(kIdleCheckInterval);
      if (cache_threshold != UINT64_MAX) unless_proc_is_hidden([&] { reclaimer.check(); });
    }
  }).detach();
}

void note_cache_for_snapshot() {
  unless_proc_is_hidden([] { cache_in_snapshot = read_clean_cache_bytes(); });
}

void enable_cache_reclaim() {
  cache_threshold = cache_in_snapshot + std::max<std::uint64_t>(cache_in_snapshot, kMinCacheGrowth);
}

}  // namespace airlock::guest
