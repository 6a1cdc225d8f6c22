// Snapshots of freshly booted guests, from which sandboxes are restored. It is only a cache: a miss boots a
// guest once, and everything that could make an entry stale is part of its key.
//
// A warm snapshot is of one VmConfig. A generic snapshot is of a guest that has not mounted a template, so it
// serves all of a tenant's templates of one size. Beside it, a template may have a prepared disk: a
// writable disk to which the GuestSetup has been applied.
#pragma once

#include <map>

#include "node/disk/storage.h"
#include "node/egress/gateway_controller.h"
#include "node/guest/first_boot.h"
#include "node/guest/guest_setup.h"

namespace airlock::node {

struct CachedSnapshot {
  SnapshotFiles files;
  // The synthetic addresses that the start command was given.
  std::string names;
  // False for a generic guest without a prepared disk.
  bool is_set_up = true;
};

// Whether a new warm snapshot has the NFS client loaded. That takes a second under emulation, which a guest
// without it spends on its first mount of a volume. It is no part of the key.
enum class NfsClient : bool { omitted, loaded };

class SnapshotCache {
 public:
  // Blocks.
  SnapshotCache(VmEnvironment vm_environment, Storage& storage, const GuestSetup& setup, EgressSetup egress);

  // Removes the entries made with another VMM, kernel, agent, processor or CA.
  Task<> drop_stale();

  // The snapshot is not evicted while the result is held. A miss boots a VM, whose memory the caller must
  // have reserved.
  Task<std::shared_ptr<const CachedSnapshot>> get(VmConfig vm_config, Output output = {},
                                                  image::GuestRole role = image::GuestRole::sandbox,
                                                  jail::Priority priority = jail::Priority::normal,
                                                  NfsClient nfs = NfsClient::loaded);
  // Returns null in place of booting a VM.
  Task<std::shared_ptr<const CachedSnapshot>> find(VmConfig vm_config);
  // Like get(). The result has that config's template in the drives of the generic guest, and its prepared
  // disk if there is one.
  Task<std::shared_ptr<const CachedSnapshot>> get_generic(VmConfig vm_config);
  // The VM must be a generic guest to which only the GuestSetup has been applied. It is of no use afterwards.
  Task<> save_prepared_disk(VmConfig vm_config, Vm& vm);
  Task<bool> has_prepared_disk(VmConfig vm_config);
  // Call this when the server stops, because the next server would not adopt these VMs.
  Task<> destroy_booting_vms();

 private:
  Task<std::shared_ptr<CachedSnapshot>> open(fs::path directory);
  Task<std::shared_ptr<CachedSnapshot>> open_or_make(fs::path directory,
                                                     std::function<Task<>(fs::path)> make);
  // `prepare` leaves the guest paused, and returns its synthetic addresses.
  Task<> boot_and_save(BootFiles boot, Resources size, jail::Priority priority, fs::path directory,
                       std::function<Task<std::string>(Vm&)> prepare);
  Task<std::string> warm_up_guest(Vm& vm, VmConfig vm_config, image::GuestRole role, Output output,
                                  NfsClient nfs);

  VmEnvironment environment_;
  Storage& storage_;
  const GuestSetup& setup_;
  EgressSetup egress_;
  fs::path directory_;
  async::KeyedMutex locks_;
  std::set<std::shared_ptr<Vm>> booting_;
};

}  // namespace airlock::node
