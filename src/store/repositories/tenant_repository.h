// Tenants and their API keys.
#pragma once

#include "store/repositories/repository.h"

namespace airlock::store {

// The files that count against a tenant's storage quota.
struct TenantStorageItems {
  std::set<Digest> disks;
  std::set<SnapshotId> snapshots;
  std::set<VmId> vms;
  std::set<VolumeId> volume_snapshots;
  // The total size of its other volumes.
  std::int64_t volumes_mib = 0;
};

class TenantRepository : public Repository {
 public:
  using Repository::Repository;

  Task<> put(Tenant tenant);
  Task<std::vector<Tenant>> list();
  // Also erases the tenant's keys. Throws while it has sandboxes, snapshots, templates or secrets.
  Task<> erase(TenantId tenant);
  Task<TenantStorageItems> stored_by(TenantId tenant);
  Task<> put_key(Key key);
  Task<std::vector<Key>> list_keys();
  Task<> erase_key(KeyId id);
};

}  // namespace airlock::store
