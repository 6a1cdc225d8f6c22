// A host's pools. The default VmConfig always has a pool. Any other gets one on its second miss, and loses it
// after a time without use, so an unused template holds no memory.
#pragma once

#include "node/pool/pool.h"
#include "node/snapshot/snapshot_cache.h"

namespace airlock::node {

class Pools {
 public:
  Pools(VmEnvironment vm_environment, MemoryBudget& memory_budget, const GuestSetup& setup, size_t size,
        std::uint64_t growth_mib)
      : environment_(std::move(vm_environment)),
        memory_budget_(memory_budget),
        growth_(growth_mib, {}),
        setup_(setup),
        size_(size) {}

  Task<> keep(VmConfig vm_config, std::shared_ptr<const CachedSnapshot> snapshot);
  // Call this after a create that no pool could serve. No pool starts without a warm snapshot.
  void note_miss(const VmConfig& vm_config, std::shared_ptr<const CachedSnapshot> snapshot);
  [[nodiscard]] std::map<VmConfig, size_t> ready() const;
  std::optional<Pool::Taken> take(const VmConfig& vm_config);

  // Closes on-demand pools only, never the default pool.
  Task<> close_where(std::function<bool(const VmConfig&)> unwanted);
  Task<> close();

 private:
  struct Demand {
    Instant last;
    std::shared_ptr<Pool> pool;
  };

  std::shared_ptr<Pool> start_pool(const VmConfig& vm_config, std::shared_ptr<const CachedSnapshot> snapshot);
  Task<> expire(VmConfig vm_config);

  VmEnvironment environment_;
  MemoryBudget& memory_budget_;
  MemoryBudget growth_;
  const GuestSetup& setup_;
  size_t size_;
  std::shared_ptr<Pool> default_pool_;
  std::map<VmConfig, Demand> demands_;
  bool closed_ = false;
};

}  // namespace airlock::node
