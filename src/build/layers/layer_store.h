// Adds layers to a node's storage. A layer appears atomically, and never changes.
#pragma once

#include "build/layers/layer_writer.h"
#include "build/layers/step_cache.h"

namespace airlock::build {

struct ParentDisk {
  Digest id;
  // Used only for a whole disk, which has no map to say this.
  image::LayerOrigin origin;
};

class LayerStore {
 public:
  explicit LayerStore(node::Storage& storage) : storage_(storage) {}

  // Stores what a builder VM has changed on `disk`, which it started with the contents of `parent`.
  Task<> add(Digest id, image::LayerOrigin origin, fs::path disk, DiskReport changes,
             std::optional<ParentDisk> parent);
  // See store_attachable(). The caller must have pinned the disk.
  Task<PinnedDisk> make_attachable(Digest disk, size_t max_lower_layers);

 private:
  void store_unless_present(const Digest& id, const std::function<void(const fs::path&)>& write) const;

  node::Storage& storage_;
  // Two builds may want the same redacted layer, and only one copy of it must ever be linked.
  async::Mutex merging_;
};

}  // namespace airlock::build
