// What the storage part of the benchmark measures on one filesystem, and how that is shown.
#pragma once

#include "bench/filesystem.h"
#include "bench/timing.h"

namespace airlock::bench {

inline constexpr unsigned kDefaultMemoryMib = 512;
inline constexpr unsigned kSmallDirtyMib = 8;
inline constexpr unsigned kSnapshotsTaken = 20;

// A sandbox of this size is created, writes this much memory, and is suspended and woken.
struct SuspendCycle {
  unsigned memory_mib;
  unsigned dirty_mib;
  StartSamples create;
  Samples suspend;
  StartSamples wake;
};

struct StorageSamples {
  SuspendCycle baseline_cycle{kDefaultMemoryMib, kSmallDirtyMib};
  SuspendCycle more_memory{8 * kDefaultMemoryMib, kSmallDirtyMib};
  // The options give its dirty set.
  SuspendCycle more_dirty{8 * kDefaultMemoryMib, 0};
  StartSamples first_snapshot;
  StartSamples last_snapshot;
};

void print_storage_report(const FilesystemKind& kind, const StorageSamples& samples);

}  // namespace airlock::bench
