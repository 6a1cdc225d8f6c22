#include "build/layers/layer_writer.h"

#include <sys/stat.h>

#include "crypto/digest.h"
#include "image/blank_disk.h"

namespace airlock::build {
namespace {

using image::LayerOrigin;
using Layer = LayeredDisk::Layer;

// Each range costs a sandbox's kernel time and memory. A disk with more is stored whole.
constexpr size_t kMaxMappedRanges = 100'000;

// A lower layer of a disk that is being written.
struct MappedLayer {
  image::LowerLayer layer;
  ByteRanges visible;
};

std::vector<Extent> extents_of(const ByteRanges& ranges) {
  std::vector<Extent> extents;
  for (const ByteRange& range : ranges) extents.push_back({range.lower(), range.upper()});
  return extents;
}

// The top layer gets every range that no lower layer has.
image::LayerMap map_of(LayerOrigin origin, const std::vector<MappedLayer>& lower) {
  image::LayerMap map{.origin = origin, .ranges = {}};
  ByteRanges top(ByteRange(0, image::kTemplateDiskBytes));
  for (const auto& [layer, visible] : lower) {
    if (visible.empty()) continue;
    map.lower.push_back(layer);
    for (const ByteRange& range : visible) map.ranges.push_back({range.lower(), map.lower.size()});
    top -= visible;
  }
  for (const ByteRange& range : top) map.ranges.push_back({range.lower(), 0});
  std::ranges::sort(map.ranges, {}, &image::MappedRange::begin);
  return map;
}

// A block of an ext4 directory ends with this empty entry, and then a checksum.
bool is_directory_block(std::string_view page) {
  using namespace std::string_view_literals;
  return page.substr(kPageBytes - 12, 8) == "\0\0\0\0\x0c\0\0\xde"sv;
}

// Calls `visit` with the old content of each page in `ranges` that differs.
void for_each_changed_page(const LayeredDisk& parent, const Fd& disk, const ByteRanges& ranges,
                           const std::function<void(ByteRange, std::string_view old_page)>& visit) {
  std::string old_bytes(kMiB, '\0');
  std::string new_bytes(kMiB, '\0');
  for (const ByteRange& range : ranges) {
    for (std::uint64_t begin = range.lower(); begin < range.upper(); begin += kMiB) {
      const size_t size = std::min(kMiB, range.upper() - begin);
      parent.read({old_bytes.data(), size}, begin);
      read_at(disk, {new_bytes.data(), size}, begin);
      for (size_t at = 0; at < size; at += kPageBytes) {
        const std::string_view old_page = std::string_view(old_bytes).substr(at, kPageBytes);
        if (old_page != std::string_view(new_bytes).substr(at, kPageBytes))
          visit({begin + at, begin + at + kPageBytes}, old_page);
      }
    }
  }
}

std::uint64_t stored_bytes(const Layer& layer) {
  struct stat status{};
  check(::fstat(layer.file.get(), &status), "measure a layer");
  return std::min(static_cast<std::uint64_t>(status.st_blocks) * 512, length(layer.visible));
}

// The lower layers that keep a drive of their own, bottom first.
std::vector<const Layer*> largest_lower_layers(const LayeredDisk& disk, size_t count) {
  std::vector<const Layer*> kept;
  for (const Layer& layer : std::span(disk.layers()).first(disk.layers().size() - 1)) kept.push_back(&layer);
  std::ranges::sort(kept, std::greater(),
                    [](const Layer* layer) { return std::pair(stored_bytes(*layer), layer); });
  kept.resize(std::min(kept.size(), count));
  std::ranges::sort(kept);
  return kept;
}

Digest redacted_id(const Layer& layer) {
  if (layer.deleted.empty()) return layer.id;
  std::string text = layer.id.str() + " without";
  for (const ByteRange& range : layer.deleted) text += fmt::format(" {}-{}", range.lower(), range.upper());
  return digest_of(text);
}

Digest attachable_top_id(const LayeredDisk& disk, const std::vector<const Layer*>& kept) {
  const bool is_redacted =
      std::ranges::any_of(kept, [](const Layer* each) { return !each->deleted.empty(); });
  if (!is_redacted && kept.size() + 1 == disk.layers().size()) return disk.layers().back().id;
  std::string text = disk.layers().back().id.str() + " on";
  for (const Layer* layer : kept) text += " " + redacted_id(*layer).str();
  return digest_of(text);
}

void write_redacted(const Layer& layer, const fs::path& target) {
  const ByteRanges remaining = ByteRanges(ByteRange(0, image::kTemplateDiskBytes)) - layer.deleted;
  copy_data(layer.file, remaining, create_sparse(target, image::kTemplateDiskBytes, 0444));
}

}  // namespace

void write_layer(const Fd& disk, const LayeredDisk* parent, const DiskReport& changes, LayerOrigin origin,
                 const fs::path& target) {
  ByteRanges data = ranges_of(data_extents(disk));
  for (const ByteRange& range : data& changes.free) punch_hole(disk, range);
  data -= changes.free;

  std::vector<MappedLayer> lower;
  ByteRanges changed;
  if (parent != nullptr) {
    std::vector<ByteRanges> deleted;
    for (const Layer& layer : parent->layers()) deleted.push_back(layer.deleted);
    const ByteRanges candidates = (changes.written + changes.free) & (data + parent->data());
    for_each_changed_page(*parent, disk, candidates, [&](ByteRange page, std::string_view old_page) {
      changed += page;
      const size_t owner = parent->layer_at(page.lower());
      if (parent->layers()[owner].origin != LayerOrigin::public_image && !is_zero_page(old_page) &&
          !is_directory_block(old_page) && !contains(changes.metadata, page))
        deleted[owner] += page;
    });
    for (size_t i = 0; const Layer& layer : parent->layers())
      lower.push_back({{layer.id, layer.origin, extents_of(deleted[i++])}, layer.visible - changed});
  }
  image::LayerMap map = map_of(origin, lower);
  if (map.ranges.size() > kMaxMappedRanges) map = {origin};
  const Fd file = create_sparse(target, image::kTemplateDiskBytes, 0444);
  copy_data(disk, map.lower.empty() ? data : changed, file);
  image::write_layer_map(file, map);
}

std::vector<Digest> attachable_ids(const LayeredDisk& disk, size_t max_lower_layers) {
  const std::vector<const Layer*> kept = largest_lower_layers(disk, max_lower_layers);
  std::vector<Digest> ids = {attachable_top_id(disk, kept)};
  for (const Layer* layer : kept) ids.push_back(redacted_id(*layer));
  return ids;
}

Digest store_attachable(const LayeredDisk& disk, size_t max_lower_layers, const SaveIfMissing& store) {
  const std::vector<const Layer*> kept = largest_lower_layers(disk, max_lower_layers);
  std::vector<MappedLayer> lower;
  for (const Layer* layer : kept) {
    store(redacted_id(*layer), [&](const fs::path& target) { write_redacted(*layer, target); });
    lower.push_back({{redacted_id(*layer), layer->origin}, layer->visible});
  }
  const Digest id = attachable_top_id(disk, kept);
  store(id, [&](const fs::path& target) {
    const Fd file = create_sparse(target, image::kTemplateDiskBytes, 0444);
    for (const Layer& layer : disk.layers()) {
      if (std::ranges::count(kept, &layer) == 0) copy_data(layer.file, layer.visible, file);
    }
    if (!lower.empty()) image::write_layer_map(file, map_of(LayerOrigin::step, lower));
  });
  return id;
}

}  // namespace airlock::build
