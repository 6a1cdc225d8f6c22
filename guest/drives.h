// The guest's drives: its writable disk, and one for each layer of its template.
#pragma once

#include <vector>

#include "base/fd.h"
#include "proto/guest.pb.h"

namespace airlock::guest {

struct Drives {
  fs::path writable;
  // The top layer is first.
  std::vector<fs::path> layers;
};

Drives find_drives();

// Does the part of stack_layers() that needs no map.
void create_layer_device();
// Returns a read-only device that has each block from the layer that the map names.
fs::path stack_layers(const Drives& drives, const MountRoot& map);

}  // namespace airlock::guest
