// Reads a stored disk through its layer map (image/layer_map.h). All functions block.
#pragma once

#include <boost/icl/interval_map.hpp>
#include <boost/icl/interval_set.hpp>

#include "image/layer_map.h"

namespace airlock::build {

using ByteRange = boost::icl::right_open_interval<std::uint64_t>;
using ByteRanges = boost::icl::interval_set<std::uint64_t, std::less, ByteRange>;

ByteRanges ranges_of(const std::vector<Extent>& extents);

// Frees the range, which then reads as zeros.
void punch_hole(const Fd& file, ByteRange range);
// Copies the data in those ranges to the same offsets, by reflink where that is possible. Skips holes.
void copy_data(const Fd& source, const ByteRanges& ranges, const Fd& target);

class LayeredDisk {
 public:
  struct Layer {
    Digest id;
    image::LayerOrigin origin;
    ByteRanges deleted;
    // The parts of the disk that are read from this layer. Some are holes in its file.
    ByteRanges visible;
    Fd file;
  };

  // A whole disk has no map that gives its origin.
  explicit LayeredDisk(const fs::path& path, image::LayerOrigin origin_if_whole = image::LayerOrigin::step);

  // The bottom layer is first.
  [[nodiscard]] const std::vector<Layer>& layers() const { return layers_; }
  // The index of the layer that has this byte.
  [[nodiscard]] size_t layer_at(std::uint64_t offset) const { return owners_(offset); }
  // Everything outside these ranges is zero.
  [[nodiscard]] ByteRanges data() const;
  void read(std::span<char> buffer, std::uint64_t offset) const;

  // Writes the disk to a new file, as a whole disk.
  void flatten(const fs::path& target, mode_t mode) const;

 private:
  fs::path directory_;
  std::vector<Layer> layers_;
  boost::icl::interval_map<std::uint64_t, size_t, boost::icl::partial_enricher, std::less,
                           boost::icl::inplace_plus, boost::icl::inter_section, ByteRange>
      owners_;
};

}  // namespace airlock::build
