// The memory that a part uses on the host, page cache included. Call these inside run_isolated().
#pragma once

#include "base/fd.h"

namespace airlock::bench {

struct HostMemory {
  // Anonymous pages and page tables, of every process but the caller.
  double process_mib = 0;
  // The cached pages of the files below the scratch directory: memory files, disks and layers. A file counts
  // once, however many links and mappings it has.
  double cache_mib = 0;

  static HostMemory measure(const fs::path& scratch);
  [[nodiscard]] double total_mib() const { return process_mib + cache_mib; }
};

// Drops the cached pages of those files, except the pages that a process has mapped.
void evict_files_below(const fs::path& scratch);

}  // namespace airlock::bench
