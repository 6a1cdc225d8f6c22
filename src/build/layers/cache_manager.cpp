#include "build/layers/cache_manager.h"

#include <sys/stat.h>

#include "base/text.h"

namespace airlock::build {
namespace {

// The kinds are measured in this order, and a file with several links counts for the first.
enum class Kind : std::uint8_t { templates, steps, archives, memories, volumes, sandboxes, snapshots };
constexpr std::array kKindNames = {"templates",
                                   "build steps",
                                   "layers and uploads",
                                   "memory snapshots of templates",
                                   "volumes",
                                   "running sandboxes",
                                   "snapshots and suspended sandboxes"};

// Ignores errors, because files are added and removed during the scan.
std::vector<fs::path> children_of(const fs::path& directory) {
  std::error_code gone;
  std::vector<fs::path> paths;
  for (fs::directory_iterator each(directory, gone), end; !gone && each != end; each.increment(gone))
    paths.push_back(each->path());
  return paths;
}

std::uint64_t bytes_below(const fs::path& path, std::set<ino_t>& counted) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) < 0 || !counted.insert(status.st_ino).second) return 0;
  std::uint64_t bytes = static_cast<std::uint64_t>(status.st_blocks) * 512;
  if (!S_ISDIR(status.st_mode)) return bytes;
  for (const fs::path& child : children_of(path)) bytes += bytes_below(child, counted);
  return bytes;
}

std::set<Digest> disks_among(const std::set<fs::path>& paths, const node::Storage& storage) {
  std::set<Digest> disks;
  for (const fs::path& path : paths) {
    if (path.parent_path() == storage.images()) disks.insert(Digest::from(path.filename().native()));
  }
  return disks;
}

}  // namespace

struct CacheManager::Item {
  Kind kind;
  fs::path path;
  std::uint64_t bytes;
  fs::file_time_type used_at;
  bool is_cache;
  // A kernel and a template's lower layer add to the bytes, but not to the count.
  bool is_counted;
};

Task<std::vector<CacheManager::Item>> CacheManager::scan(bool everything) {
  std::set<Digest> in_use = co_await in_use_();
  const image::BaseAssets& base_assets = storage_.base_assets();
  in_use.insert(base_assets.base_disk.digest);
  std::optional<std::set<Digest>> known_parts;
  // If a template's map cannot be read, any layer may be one of its own.
  const auto unknown_layers = co_await async::attempt(
      async::store_result(storage_.lower_layers_of(in_use, node::Storage::DamagedMaps::refuse), known_parts));
  if (unknown_layers) spdlog::warn("no build step is evicted, because {}", unknown_layers->what());
  std::set<Digest> parts = known_parts.value_or(std::set<Digest>());
  parts.insert({base_assets.kernel.digest, base_assets.modules.digest});
  co_return co_await async::offload_bulk([&] {
    std::vector<Item> items;
    std::set<ino_t> counted;
    const auto add = [&](Kind kind, const fs::path& directory) {
      for (const fs::path& path : children_of(directory)) {
        std::error_code gone;
        const auto disk = Digest::parse(path.filename().native());
        if (!disk) continue;
        const bool is_part = kind == Kind::steps && parts.contains(*disk) && !in_use.contains(*disk);
        const Kind its_kind =
            is_part || (kind == Kind::steps && in_use.contains(*disk)) ? Kind::templates : kind;
        const bool may_be_needed = its_kind == Kind::templates || its_kind == Kind::volumes ||
                                   its_kind == Kind::sandboxes || (its_kind == Kind::steps && unknown_layers);
        const bool is_cache = its_kind == Kind::snapshots ? snapshots_ == Snapshots::copies : !may_be_needed;
        items.push_back({its_kind, path, bytes_below(path, counted), fs::last_write_time(path, gone),
                         is_cache, !is_part});
      }
    };
    add(Kind::steps, storage_.images());
    add(Kind::archives, storage_.blobs());
    for (const fs::path& generation : children_of(storage_.cache())) add(Kind::memories, generation);
    if (everything) add(Kind::volumes, storage_.volumes());
    if (everything) add(Kind::sandboxes, storage_.vms());
    if (everything || snapshots_ == Snapshots::copies) add(Kind::snapshots, storage_.snapshots());
    return items;
  });
}

Task<std::vector<Usage>> CacheManager::usage() {
  std::vector<Usage> usage;
  usage.reserve(kKindNames.size());
  for (const char* name : kKindNames) usage.push_back({name});
  const std::vector<Item> items = co_await scan(true);
  for (const Item& item : items) {
    Usage& row = usage.at(static_cast<size_t>(item.kind));
    if (item.is_counted) ++row.count;
    row.bytes += item.bytes;
    if (item.is_cache && !storage_.is_pinned(item.path)) row.reclaimable_bytes += item.bytes;
  }
  co_return usage;
}

Task<std::uint64_t> CacheManager::shrink_to(std::uint64_t budget_bytes) {
  const auto lock = co_await mutex_.lock();
  // A build that ends during the scan records its disk and then releases its pin, so such pins must be
  // remembered.
  const auto pinned_meanwhile = storage_.watch_pins();
  std::vector<Item> items = co_await scan(false);
  std::erase_if(items, [](const Item& item) { return !item.is_cache; });
  std::ranges::sort(items, {}, &Item::used_at);
  std::uint64_t held = 0;
  for (const Item& item : items) held += item.bytes;

  std::uint64_t freed = 0;
  std::set<Digest> pinned_layers;
  size_t seen_pins = 0;
  for (const Item& item : items) {
    if (held - freed <= budget_bytes) break;
    // More may be pinned while the layers are listed.
    while (seen_pins != pinned_meanwhile->size()) {
      seen_pins = pinned_meanwhile->size();
      pinned_layers = co_await storage_.lower_layers_of(disks_among(*pinned_meanwhile, storage_));
    }
    if (pinned_meanwhile->contains(item.path) ||
        pinned_layers.contains(Digest::from(item.path.filename().native())))
      continue;
    co_await storage_.remove(item.path);
    if (item.kind == Kind::memories) storage_.forget_all_sizes();
    freed += item.bytes;
  }
  co_return freed;
}

Task<> CacheManager::keep_within(std::uint64_t budget_bytes) {
  for (;;) {
    // Also runs periodically, because items that were pinned may have been released.
    co_await async::race(storage_.await_growth(), async::sleep(1min));
    std::optional<std::uint64_t> freed;
    const auto error = co_await async::attempt(async::store_result(shrink_to(budget_bytes), freed));
    co_await async::throw_if_cancelled();
    if (error) spdlog::warn("cannot keep the caches within their budget: {}", error->what());
    co_await async::sleep(1s);
  }
}

}  // namespace airlock::build
