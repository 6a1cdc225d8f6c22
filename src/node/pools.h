// A host's pools. One blueprint has one always. Another gets one when it is asked for a second time, and
// loses it when it has gone unused for a while, so a template that is not in use holds no memory.
#pragma once

#include "node/pool.h"
#include "node/snapshot_cache.h"

namespace airlock::node {

class Pools {
 public:
  Pools(Hypervisor hypervisor, Capacity& capacity, const GuestSetup& setup, size_t size,
        std::uint64_t growth_mib)
      : hypervisor_(std::move(hypervisor)),
        capacity_(capacity),
        growth_(growth_mib, {}),
        setup_(setup),
        size_(size) {}

  Task<> keep(Blueprint blueprint, std::shared_ptr<const CachedSnapshot> snapshot);
  // After a create that no pool could serve.
  void note_miss(const Blueprint& blueprint, std::shared_ptr<const CachedSnapshot> snapshot);
  [[nodiscard]] std::map<Blueprint, size_t> ready() const;
  std::optional<Pool::Taken> take(const Blueprint& blueprint);

  // Of those that come and go.
  Task<> close_where(std::function<bool(const Blueprint&)> unwanted);
  Task<> close();

 private:
  struct Demand {
    std::chrono::steady_clock::time_point last;
    std::shared_ptr<Pool> pool;
  };

  Task<> expire(Blueprint blueprint);

  Hypervisor hypervisor_;
  Capacity& capacity_;
  Capacity growth_;
  const GuestSetup& setup_;
  size_t size_;
  std::shared_ptr<Pool> lasting_;
  std::map<Blueprint, Demand> demands_;
  bool closed_ = false;
};

}  // namespace airlock::node
