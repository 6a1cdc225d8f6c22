// Volumes, and which sandboxes mount them.
#pragma once

#include "store/repositories/repository.h"

namespace airlock::store {

struct VolumeUser {
  SandboxId id;
  std::string name;
};

using VolumeUsers = std::map<VolumeId, std::vector<VolumeUser>>;

class VolumeRepository : public Repository {
 public:
  using Repository::Repository;

  // Throws ErrorCode::already_exists if the name is taken.
  Task<> add(Volume volume);
  Task<std::optional<Volume>> find_named(TenantId tenant, std::string name);
  Task<std::optional<Volume>> find(TenantId tenant, VolumeId id);
  Task<std::vector<Volume>> list(TenantId tenant, std::string after_name, std::int64_t limit);
  // Of every tenant.
  Task<std::set<VolumeId>> all_ids();
  // A sandbox counts from the start of its create until its end.
  Task<VolumeUsers> users(TenantId tenant);
  // Erases nothing if the volume has users, and returns them.
  Task<std::vector<VolumeUser>> erase_unless_used(TenantId tenant, VolumeId id);

 private:
  Task<std::vector<Volume>> select(std::string condition, std::vector<Value> values);
};

}  // namespace airlock::store
