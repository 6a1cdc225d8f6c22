// What a cluster has in its blob stores. An object is on record before its first byte is written, and until
// its last is gone. It is removed only once no record refers to it, so no caller can lose one by mistake.
#pragma once

#include "store/connections.h"
#include "store/records.h"

namespace airlock::store {

struct Object {
  // Its subject is a snapshot's id, a disk's digest, or for the other two any text that tells it apart. A
  // base is a template's memory, which snapshots are differences from.
  enum class Kind : std::uint8_t { snapshot, disk, base, upload };

  Kind kind;
  std::string subject;
  // Empty for the cluster's own.
  std::string tenant;
  // Whose store it is in.
  std::string region;
  // Never used again, so what is being removed is never taken for what is being written.
  ObjectId id = ObjectId::random();
  // It is whole.
  bool stored = false;
  std::int64_t bytes = 0;
  // Of a snapshot with memory: its base, and the platform that it needs, in JSON.
  std::optional<ObjectId> base;
  std::string needs;
  Time created_at = now();
};

class Objects {
 public:
  struct Total {
    std::string kind;
    std::uint64_t count;
    std::uint64_t bytes;
  };

  explicit Objects(Connections& connections) : connections_(connections) {}

  // Returns the one of that kind and subject, which it adds if need be. It is kept for so long even if
  // nothing refers to it. If `of_snapshot` is given, it becomes that one's base.
  Task<Object> want(Object object, Duration time, std::optional<ObjectId> of_snapshot = {});
  Task<> mark_stored(ObjectId id, std::int64_t bytes, std::string needs = {});
  // Only one that is whole.
  Task<std::optional<Object>> find(Object::Kind kind, std::string subject);
  Task<std::optional<Object>> find(ObjectId id);
  // Those of the snapshots that have an object.
  Task<std::set<SnapshotId>> known(std::set<SnapshotId> snapshots);
  // It need not wait for its turn to be looked at. One that is not whole gets a minute for its writer to
  // stop.
  Task<> release(Object::Kind kind, std::string subject);

  // Looks at some whose time has come, and returns those that are to be removed. Nobody can find or want
  // those any more. Each of the rest is looked at again after `interval`.
  Task<std::vector<Object>> condemn(Duration interval);
  // Once its blobs are gone.
  Task<> erase(Object object);

  Task<std::uint64_t> bytes_of(TenantId tenant, std::set<std::string> subjects);
  Task<std::vector<Total>> totals();

 private:
  Connections& connections_;
};

}  // namespace airlock::store
