// A template's disk is stored as layers: sparse files of the disk's size, each with the blocks that one image
// layer or one build step changed. The file of the top layer ends with a map that says which file has each
// block. A file without a map is a whole disk.
//
// A map lies beyond the end of the disk, where no guest and no import can write, so only the host decides
// which layers a disk refers to. docs/internals/storage-formats.md gives the format. All functions block.
#pragma once

#include "base/files.h"
#include "base/id.h"

namespace airlock::image {

// Data that a higher layer deletes is removed from the layer that has it, unless that layer is public:
// `base`, or pulled without a login.
enum class LayerOrigin : std::uint8_t { public_image, private_image, step };

struct LowerLayer {
  Digest id;
  LayerOrigin origin;
  // The file data in this layer that higher layers have deleted or overwritten. Empty for a public layer.
  std::vector<Extent> deleted;
};

// A range of the disk, which ends where the next one begins.
struct MappedRange {
  std::uint64_t begin;
  // Zero for the top layer, and otherwise one more than the index in LayerMap::lower.
  size_t layer;
};

struct LayerMap {
  LayerOrigin origin = LayerOrigin::step;
  // The bottom layer is first. The maps in these files are not used.
  std::vector<LowerLayer> lower;
  // In order, and starting at zero.
  std::vector<MappedRange> ranges = {{0, 0}};
};

// The most lower layers that a template's disk may have. Each needs a drive, and Firecracker has interrupts
// for about a dozen.
inline constexpr size_t kMaxLowerLayers = 7;

// Returns nothing for a whole disk. Throws ErrorCode::conflict if the map is damaged.
std::optional<LayerMap> read_layer_map(const Fd& file);
void write_layer_map(const Fd& file, const LayerMap& map);

// The other files that the disk needs, by their names in its directory.
std::vector<Digest> lower_layers_of(const Fd& file);

}  // namespace airlock::image
