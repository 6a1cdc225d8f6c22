// VMs of one blueprint that are restored and paused ahead of need. None has had an owner, and one that is
// taken never comes back. The pool uses only spare memory, and gives it up to any create that lacks room.
#pragma once

#include <deque>

#include "node/pool_size.h"
#include "node/snapshot_cache.h"

namespace airlock::node {

class Pool {
 public:
  struct Taken {
    // It is paused.
    std::shared_ptr<Vm> vm;
    std::string names;
  };

  Pool(Hypervisor hypervisor, Capacity& capacity, Blueprint blueprint, const GuestSetup& setup,
       std::shared_ptr<const CachedSnapshot> snapshot, PoolSize size);

  [[nodiscard]] const Blueprint& blueprint() const { return blueprint_; }
  [[nodiscard]] size_t ready() const { return ready_.size(); }
  std::optional<Taken> take();

  // Ends its VMs, and makes no more.
  Task<> close();

 private:
  Task<> maintain();
  Task<> keep_filled();
  Task<> keep_reviewing();
  Task<> step();
  Task<> drop_one();
  Task<> add(Capacity::Reservation reservation);

  Hypervisor hypervisor_;
  Capacity& capacity_;
  Blueprint blueprint_;
  const GuestSetup& setup_;
  std::shared_ptr<const CachedSnapshot> snapshot_;
  PoolSize size_;
  std::deque<std::shared_ptr<Vm>> ready_;
  bool closing_ = false;
  bool closed_ = false;
};

}  // namespace airlock::node
