#include "image/layer_map.h"

#include <boost/json.hpp>

#include "crypto/checksum.h"
#include "image/blank_disk.h"

namespace airlock::image {
namespace {

namespace json = boost::json;

constexpr std::int64_t kMapVersion = 1;

constexpr std::array<std::string_view, 3> kOriginNames = {"public_image", "private_image", "step"};

std::string_view name_of(LayerOrigin origin) { return kOriginNames.at(static_cast<size_t>(origin)); }

LayerOrigin origin_in(const json::value& object) {
  const std::string_view name = object.at("origin").as_string();
  return static_cast<LayerOrigin>(std::ranges::find(kOriginNames, name) - kOriginNames.begin());
}

using NumberPairs = std::vector<std::pair<std::uint64_t, std::uint64_t>>;

LayerMap parse_layer_map(const json::value& document) {
  LayerMap map{.origin = origin_in(document), .ranges = {}};
  for (const json::value& layer : document.at("lower").as_array()) {
    map.lower.push_back({Digest::from(layer.at("id").as_string()), origin_in(layer)});
    for (const auto& [begin, end] : json::value_to<NumberPairs>(layer.at("deleted")))
      map.lower.back().deleted.push_back({begin * kPageBytes, end * kPageBytes});
  }
  for (const auto& [begin, layer] : json::value_to<NumberPairs>(document.at("ranges")))
    map.ranges.push_back({begin * kPageBytes, layer});
  return map;
}

}  // namespace

std::optional<LayerMap> read_layer_map(const Fd& file) {
  const std::uint64_t size = size_of(file);
  if (size <= kTemplateDiskBytes) return std::nullopt;
  std::string bytes(size - kTemplateDiskBytes, '\0');
  read_at(file, bytes, kTemplateDiskBytes);
  const auto [checksum, text] = split_once(bytes, '\n');
  if (checksum != checksum_of(text))
    throw Error(ErrorCode::conflict, "the template's disk is damaged: the checksum of its layer map differs");
  const json::value document = json::parse(text);
  if (document.at("version").to_number<std::int64_t>() > kMapVersion)
    throw Error(ErrorCode::conflict, "the template's disk is from a later release of Airlock");
  return parse_layer_map(document);
}

void write_layer_map(const Fd& file, const LayerMap& map) {
  json::array lower;
  for (const LowerLayer& layer : map.lower) {
    json::array deleted;
    for (const Extent& extent : layer.deleted)
      deleted.push_back(json::array{extent.begin / kPageBytes, extent.end / kPageBytes});
    lower.push_back(
        json::object{{"id", layer.id.str()}, {"origin", name_of(layer.origin)}, {"deleted", deleted}});
  }
  json::array ranges;
  for (const MappedRange& range : map.ranges)
    ranges.push_back(json::array{range.begin / kPageBytes, range.layer});
  std::string text = serialize(json::object{
      {"version", kMapVersion}, {"origin", name_of(map.origin)}, {"lower", lower}, {"ranges", ranges}});
  // A VMM wants a whole number of sectors.
  const size_t header_bytes = checksum_of("").size() + 1;
  text.append(kPageBytes - (header_bytes + text.size()) % kPageBytes, ' ');
  write_at(file, checksum_of(text) + "\n" + text, kTemplateDiskBytes);
}

std::vector<Digest> lower_layers_of(const Fd& file) {
  std::vector<Digest> ids;
  const LayerMap map = read_layer_map(file).value_or(LayerMap{});
  ids.reserve(map.lower.size());
  for (const LowerLayer& layer : map.lower) ids.push_back(layer.id);
  return ids;
}

}  // namespace airlock::image
