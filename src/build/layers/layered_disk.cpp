#include "build/layers/layered_disk.h"

#include <unistd.h>

#include "image/blank_disk.h"

namespace airlock::build {

ByteRanges ranges_of(const std::vector<Extent>& extents) {
  ByteRanges ranges;
  for (const Extent& extent : extents) ranges += ByteRange(extent.begin, extent.end);
  return ranges;
}

void punch_hole(const Fd& file, ByteRange range) {
  check(::fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(range.lower()),
                    static_cast<off_t>(length(range))),
        "erase a part of a template's disk");
}

void copy_data(const Fd& source, const ByteRanges& ranges, const Fd& target) {
  for (const ByteRange& range : ranges_of(data_extents(source)) & ranges) {
    auto from = static_cast<off_t>(range.lower());
    const auto end = static_cast<off_t>(range.upper());
    for (off_t to = from; from < end;) {
      const ssize_t copied =
          ::copy_file_range(source.get(), &from, target.get(), &to, static_cast<size_t>(end - from), 0);
      if (check(copied, "copy a layer") == 0) throw Error(ErrorCode::conflict, "a layer's file is cut short");
    }
  }
}

LayeredDisk::LayeredDisk(const fs::path& path, image::LayerOrigin origin_if_whole)
    : directory_(path.parent_path()) {
  Fd top = Fd::open(path, O_RDONLY);
  const image::LayerMap map = image::read_layer_map(top).value_or(image::LayerMap{origin_if_whole});
  for (const image::LowerLayer& layer : map.lower) {
    layers_.push_back({.id = layer.id,
                       .origin = layer.origin,
                       .deleted = ranges_of(layer.deleted),
                       .file = Fd::open(directory_ / layer.id.str(), O_RDONLY)});
  }
  layers_.push_back(
      {.id = Digest::from(path.filename().native()), .origin = map.origin, .file = std::move(top)});
  for (size_t i = 0; i < map.ranges.size(); ++i) {
    const auto [begin, number] = map.ranges[i];
    const ByteRange range(begin,
                          i + 1 < map.ranges.size() ? map.ranges[i + 1].begin : image::kTemplateDiskBytes);
    const size_t index = number == 0 ? map.lower.size() : number - 1;
    layers_.at(index).visible += range;
    owners_.insert(std::pair(range, index));
  }
}

ByteRanges LayeredDisk::data() const {
  ByteRanges ranges;
  for (const Layer& layer : layers_) ranges += ranges_of(data_extents(layer.file)) & layer.visible;
  return ranges;
}

void LayeredDisk::read(std::span<char> buffer, std::uint64_t offset) const {
  const ByteRange wanted(offset, offset + buffer.size());
  for (auto [each, end] = owners_.equal_range(wanted); each != end; ++each) {
    const ByteRange part = each->first & wanted;
    read_at(layers_[each->second].file, buffer.subspan(part.lower() - offset, length(part)), part.lower());
  }
}

// The bottom layer usually has the most extents, and one call can clone them all.
void LayeredDisk::flatten(const fs::path& target, mode_t mode) const {
  const Layer& bottom = layers_.front();
  const Fd copy = copy_sparse(directory_ / bottom.id.str(), target, mode);
  check(::ftruncate(copy.get(), image::kTemplateDiskBytes), "remove a layer's map");
  for (const ByteRange& hidden : ranges_of(data_extents(copy)) - bottom.visible) punch_hole(copy, hidden);
  for (const Layer& layer : std::span(layers_).subspan(1)) copy_data(layer.file, layer.visible, copy);
}

}  // namespace airlock::build
