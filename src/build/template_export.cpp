#include "build/template_export.h"

#include "base/files.h"
#include "base/frame.h"
#include "build/layers/archive_cache.h"
#include "build/layers/layered_disk.h"
#include "crypto/checksum.h"
#include "image/blank_disk.h"

namespace airlock::build {
namespace {

constexpr std::string_view kMagic = "airlock template 1\n";
enum class Part : std::uint8_t { description, data, end };

std::string framed(Part part, std::string_view payload) {
  return encode_frame(static_cast<std::uint8_t>(part), payload);
}

Error damaged_export(const std::string& why) {
  return {ErrorCode::invalid_argument, "this is no whole export of a template: " + why};
}

// The lower layers have data that the template does not, so they are not exported as they are.
Fd open_as_whole_disk(const node::Storage& storage, const Digest& disk) {
  Fd file = Fd::open(storage.image(disk), O_RDONLY);
  if (!image::read_layer_map(file)) return file;
  const TemporaryFile whole(storage);
  const LayeredDisk layered(storage.image(disk));
  const std::uint64_t needed = length(layered.data()) + node::DiskReserve::kLowWaterMark;
  if (fs::space(storage.temp_dir()).available < needed)
    throw Error(
        ErrorCode::no_space,
        fmt::format("the host's disk is full: this export needs {} MiB while it runs", needed / kMiB));
  layered.flatten(whole.path(), 0444);
  return Fd::open(whole.path(), O_RDONLY);
}

class Reader {
 public:
  explicit Reader(http::BodySource body) : body_(std::move(body)) {}

  Task<std::string> take(size_t count) {
    while (pending_.size() < count) {
      const std::string_view piece = co_await body_();
      if (piece.empty()) throw damaged_export("it is cut short");
      pending_ += piece;
    }
    std::string taken = pending_.substr(0, count);
    pending_.erase(0, count);
    co_return taken;
  }

  Task<std::pair<Part, std::string>> next() {
    const FrameHeader header = parse_frame_header(co_await take(kFrameHeaderBytes));
    co_return std::pair(Part{header.kind}, co_await take(header.length));
  }

 private:
  http::BodySource body_;
  std::string pending_;
};

}  // namespace

Task<> export_template(node::Storage& storage, Digest disk, json::object description, Writer write) {
  const auto pin = storage.pin(storage.image(disk));
  const Fd file = co_await async::offload_bulk([&] { return open_as_whole_disk(storage, disk); });
  const std::string text = serialize(description);
  co_await write(std::string(kMagic) + framed(Part::description, text));
  for (const Extent& extent : co_await async::offload_bulk([&] { return data_extents(file); })) {
    for (std::uint64_t at = extent.begin; at < extent.end; at += kMiB) {
      std::string payload(reinterpret_cast<const char*>(&at), sizeof at);
      payload.resize(sizeof at + std::min(kMiB, extent.end - at));
      co_await async::offload([&] { read_at(file, std::span(payload).subspan(sizeof at), at); });
      co_await write(framed(Part::data, payload));
    }
  }
  co_await write(framed(
      Part::end, checksum_of(text) + co_await async::offload_bulk([&] { return checksum_of_pages(file); })));
}

Task<ImportedTemplate> import_template(node::Storage& storage, http::BodySource body) {
  Reader reader(std::move(body));
  if (co_await reader.take(kMagic.size()) != kMagic)
    throw damaged_export("it does not begin with this release's header");
  const auto [first, text] = co_await reader.next();
  const TemporaryFile temp_file(storage);
  const Fd file = create_sparse(temp_file.path(), image::kTemplateDiskBytes, 0444);
  auto part = co_await reader.next();
  for (; part.first == Part::data; part = co_await reader.next()) {
    std::uint64_t at = 0;
    part.second.copy(reinterpret_cast<char*>(&at), sizeof at);
    const std::string_view bytes =
        std::string_view(part.second).substr(std::min(sizeof at, part.second.size()));
    if (at > image::kTemplateDiskBytes - bytes.size())
      throw damaged_export("it has data beyond the end of its disk");
    co_await async::offload([&] {
      node::require_disk_space(storage.temp_dir(), "a template");
      write_at(file, bytes, at);
    });
  }
  const std::string expected =
      checksum_of(text) + co_await async::offload_bulk([&] { return checksum_of_pages(file); });
  if (first != Part::description || part.first != Part::end || part.second != expected)
    throw damaged_export("its checksum differs");
  boost::system::error_code malformed;
  const json::value description = json::parse(text, malformed);
  if (!description.is_object()) throw damaged_export("its description is malformed");

  const Digest id = new_disk_id();
  ImportedTemplate imported{{id, storage.pin(storage.image(id))}, description.get_object()};
  co_await async::offload_bulk([&] { temp_file.commit_to(storage.image(id)); });
  co_return imported;
}

}  // namespace airlock::build
