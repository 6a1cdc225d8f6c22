// Makes the warm snapshot of a template that is in repeated use. A template that is used once never costs a
// boot or the space of a snapshot.
#pragma once

#include "node/pool/pools.h"

namespace airlock::node {

class TemplateWarmer {
 public:
  TemplateWarmer(VmEnvironment vm_environment, MemoryBudget& memory_budget, SnapshotCache& cache,
                 Pools& pools)
      : environment_(std::move(vm_environment)),
        memory_budget_(memory_budget),
        cache_(cache),
        pools_(pools) {}

  // Call this after a sandbox has started from a generic guest. The second such start within an hour queues a
  // boot at idle priority, which is skipped if the host has no spare memory by then.
  void note_cold_start(const VmConfig& vm_config, bool worth_pooling);
  // Starts no further boot.
  void close() { closed_ = true; }

 private:
  Task<> warm(VmConfig vm_config, bool worth_pooling);

  VmEnvironment environment_;
  MemoryBudget& memory_budget_;
  SnapshotCache& cache_;
  Pools& pools_;
  std::map<VmConfig, Instant> last_cold_starts_;
  std::set<VmConfig> queued_;
  async::Mutex booting_;
  bool closed_ = false;
};

}  // namespace airlock::node
