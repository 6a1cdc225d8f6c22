// For each blueprint, the snapshot of a freshly booted guest, from which its sandboxes are restored.
// It is only a cache: a miss boots once, and whatever could make an entry stale is part of its key.
#pragma once

#include <map>

#include "node/egress.h"
#include "node/first_boot.h"
#include "node/guest_setup.h"
#include "node/storage.h"

namespace airlock::node {

struct CachedSnapshot {
  SnapshotFiles files;
  // The addresses that its start command was given.
  std::string names;
};

class SnapshotCache {
 public:
  // It blocks.
  SnapshotCache(Hypervisor hypervisor, Storage& storage, const GuestSetup& setup, EgressSetup egress);

  // Removes what another VMM, kernel, agent, processor or CA left.
  Task<> drop_stale();

  // The snapshot is not evicted while this is held. A miss boots a VM, on memory that the caller has
  // reserved.
  Task<std::shared_ptr<const CachedSnapshot>> get(Blueprint blueprint, Output output = {},
                                                  image::Purpose purpose = image::Purpose::sandbox);
  // For a server that is stopping, since no other will want these VMs.
  Task<> end_boots();

 private:
  Task<> make(Blueprint blueprint, image::Purpose purpose, SnapshotFiles files, Output output);

  Hypervisor hypervisor_;
  Storage& storage_;
  const GuestSetup& setup_;
  EgressSetup egress_;
  fs::path directory_;
  async::NamedMutexes turns_;
  std::set<std::shared_ptr<Vm>> booting_;
};

}  // namespace airlock::node
