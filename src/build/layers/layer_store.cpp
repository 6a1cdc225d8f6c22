#include "build/layers/layer_store.h"

#include "build/layers/archive_cache.h"

namespace airlock::build {

void LayerStore::store_unless_present(const Digest& id,
                                      const std::function<void(const fs::path&)>& write) const {
  if (touch(storage_.image(id))) return;
  node::require_disk_space(storage_.temp_dir(), "a template's layer");
  const TemporaryFile draft(storage_);
  write(draft.path());
  draft.commit_to(storage_.image(id));
}

Task<> LayerStore::add(Digest id, image::LayerOrigin origin, fs::path disk, DiskReport changes,
                       std::optional<ParentDisk> parent) {
  co_await async::offload_bulk([&] {
    const auto below =
        parent ? std::make_unique<LayeredDisk>(storage_.image(parent->id), parent->origin) : nullptr;
    store_unless_present(id, [&](const fs::path& target) {
      write_layer(Fd::open(disk, O_RDWR | O_NOFOLLOW), below.get(), changes, origin, target);
    });
  });
}

Task<PinnedDisk> LayerStore::make_attachable(Digest disk, size_t max_lower_layers) {
  std::optional<LayeredDisk> layered;
  const std::vector<Digest> ids = co_await async::offload(
      [&] { return attachable_ids(layered.emplace(storage_.image(disk)), max_lower_layers); });
  const auto pins = std::make_shared<std::vector<node::Storage::Pin>>();
  for (const Digest& id : ids) pins->push_back(storage_.pin(storage_.image(id)));
  if (ids.front() == disk) co_return PinnedDisk{disk, pins};
  const auto lock = co_await merging_.lock();
  const Digest id = co_await async::offload_bulk([&] {
    return store_attachable(async::take_result(layered), max_lower_layers,
                            std::bind_front(&LayerStore::store_unless_present, this));
  });
  storage_.note_growth();
  co_return PinnedDisk{id, pins};
}

}  // namespace airlock::build
