// Makes a step's layer, and merges and redacts layers for a finished template. The host compares and copies
// blocks, and never reads a disk as a filesystem. All functions block.
#pragma once

#include "build/layers/layered_disk.h"

namespace airlock::build {

// What a builder VM reports about its disk. A guest that lies damages only its own tenant's templates.
struct DiskReport {
  // Includes every block that the guest has written since its previous report.
  ByteRanges written;
  ByteRanges free;
  // The filesystem's own tables.
  ByteRanges metadata;
};

// Erases the free space of `disk`, and writes the blocks in which it then differs from `parent` as a new
// layer.
void write_layer(const Fd& disk, const LayeredDisk* parent, const DiskReport& changes,
                 image::LayerOrigin origin, const fs::path& target);

// Stores a file under that id, unless it is there. The second argument creates the file at a given path.
using SaveIfMissing = std::function<void(const Digest&, const std::function<void(const fs::path&)>&)>;

// The id of each file that store_attachable() may store, so that the caller can pin them first.
std::vector<Digest> attachable_ids(const LayeredDisk& disk, size_t max_lower_layers);

// Returns the id of a disk with the same contents, which a sandbox may be given. That is `disk` itself if
// possible.
// - It has at most that many lower layers. The smallest of the others are merged into its top layer.
// - It holds no data that was deleted from a layer that is not public. Such a layer is replaced by a
// redacted copy, which
//   every template that deletes the same data shares.
Digest store_attachable(const LayeredDisk& disk, size_t max_lower_layers, const SaveIfMissing& store);

}  // namespace airlock::build
