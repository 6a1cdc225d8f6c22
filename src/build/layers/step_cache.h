// Maps a parent disk and an instruction to the resulting disk. Each result gets a new random id, which is
// part of the next instruction's key. A step built on one result is therefore never reused for a later run of
// the same instruction.
#pragma once

#include "build/executor/instructions.h"
#include "node/disk/storage.h"

namespace airlock::build {

// The disk and its lower layers are not evicted while this object is held.
struct PinnedDisk {
  Digest id;
  node::Storage::Pin pin;
};

Digest new_disk_id();

class StepCache {
 public:
  explicit StepCache(node::Storage& storage) : storage_(storage) {}

  // Without a parent, the instruction starts from an empty disk.
  static std::string key(const TenantId& tenant, const std::optional<Digest>& parent,
                         const Instruction& instruction);

  struct Progress {
    // How many of the instructions `disk` already includes.
    size_t done = 0;
    std::optional<PinnedDisk> disk;
  };
  // Finds the latest result that is still stored.
  Task<Progress> look_up(const TenantId& tenant, std::optional<PinnedDisk> parent,
                         std::span<const Instruction> instructions);

  // The holder of a key's lock is running that instruction. Other builds wait for its result.
  Task<async::KeyedMutex::Lock> claim(std::string key) { return locks_.lock(std::move(key)); }
  // The result need not be stored. Its id still leads to later results.
  Task<> record(std::string key, Digest result);

  PinnedDisk hold(const Digest& id) { return {id, storage_.pin(storage_.image(id))}; }

 private:
  node::Storage& storage_;
  async::KeyedMutex locks_;
};

}  // namespace airlock::build
