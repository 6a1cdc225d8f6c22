#include "guest/drives.h"

#include <algorithm>

#include "base/files.h"
#include "guest/device_mapper.h"

namespace airlock::guest {
namespace {

constexpr const char* kLayerDevice = "airlock-template";

}  // namespace

// A VMM attaches the lower layers, the top layer and the writable disk, in that order. Some machines then
// number their drives backwards.
Drives find_drives() {
  std::vector<fs::path> nodes;
  for (std::string name = "vda"; fs::exists("/sys/block/" + name); ++name.back())
    nodes.emplace_back("/dev/" + name);
  if (read_file("/sys/block/vda/ro").starts_with('1')) std::ranges::reverse(nodes);
  return {nodes.at(0), {nodes.begin() + 1, nodes.end()}};
}

void create_layer_device() { create_mapper_device(kLayerDevice); }

fs::path stack_layers(const Drives& drives, const MountRoot& map) {
  if (map.layers_size() == 1 && map.layers(0) == 0) return drives.layers.at(0);
  std::vector<std::string> numbers;
  numbers.reserve(drives.layers.size());
  for (const fs::path& node : drives.layers) numbers.push_back(device_number_of(node));
  std::vector<MapperTarget> table;
  std::uint64_t start = 0;
  for (int i = 0; i < map.layers_size(); ++i) {
    const std::uint64_t sectors = map.blocks(i) * (kPageBytes / kSectorBytes);
    table.push_back({sectors, "linear", numbers.at(map.layers(i)) + " " + std::to_string(start)});
    start += sectors;
  }
  return map_device(kLayerDevice, table, DeviceAccess::read_only);
}

}  // namespace airlock::guest
