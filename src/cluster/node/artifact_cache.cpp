#include "cluster/node/artifact_cache.h"

#include "base/files.h"
#include "base/scope_guard.h"

namespace airlock::cluster {
namespace {

namespace stored = node::stored;

Task<> remove_draft(fs::path draft) {
  co_await async::offload_bulk([&] { fs::remove_all(draft); });
}

}  // namespace

Task<> ArtifactCache::place(fs::path path, std::function<Task<fs::path>(fs::path draft)> make) {
  const fs::path draft = storage_.temp_dir() / random_id_text();
  const ScopeGuard clean_up([&] { tasks_.spawn("removing a draft", remove_draft(draft)); });
  co_await async::offload([&] {
    node::require_disk_space(storage_.temp_dir(), "a download");
    fs::create_directory(draft);
  });
  const fs::path made = co_await make(draft);
  co_await async::offload([&] { fs::rename(made, path); });
  storage_.note_growth();
}

Task<node::Storage::Pin> ArtifactCache::ensure(fs::path path,
                                               std::function<Task<fs::path>(fs::path draft)> make) {
  auto pin = storage_.pin(path);
  const auto lock = co_await locks_.lock(path);
  if (!co_await async::offload([&] { return touch(path); })) co_await place(path, std::move(make));
  co_return pin;
}

Task<fs::path> ArtifactCache::get_only_file(wire::Bundle bundle, fs::path draft) {
  co_await bundles_.get(from_wire(bundle), draft);
  co_return co_await async::offload([&] {
    for (const auto& entry : fs::directory_iterator(draft)) return entry.path();
    throw Error(ErrorCode::conflict, "the bundle " + bundle.id() + " is empty");
  });
}

Task<> ArtifactCache::fetch_file(wire::Bundle bundle, fs::path path) {
  return place(std::move(path), std::bind_front(&ArtifactCache::get_only_file, this, std::move(bundle)));
}

Task<ArtifactCache::Pins> ArtifactCache::fetch(const wire::Sources& sources) {
  Pins pins;
  for (const wire::Bundle& disk : sources.disks())
    pins.push_back(co_await ensure(storage_.image(Digest::from(disk.subject())),
                                   std::bind_front(&ArtifactCache::get_only_file, this, disk)));
  if (!sources.has_snapshot()) co_return pins;
  const fs::path directory = path_of(sources.snapshot().subject());
  pins.push_back(co_await ensure(directory, [&](fs::path draft) -> Task<fs::path> {
    co_await bundles_.get(from_wire(sources.snapshot()), draft);
    co_await async::offload([&] {
      const node::Manifest manifest = node::Manifest::parse(read_file(draft / stored::kManifest));
      const auto drives = std::ranges::count_if(
          manifest.files, [](const auto& file) { return node::is_layer_name(file.first); });
      node::link_layers(
          node::fill_drives(storage_.files_of(manifest.template_disk), static_cast<size_t>(drives)), draft);
    });
    co_return draft;
  }));
  if (!sources.has_base()) co_return pins;
  const auto lock = co_await locks_.lock(directory);
  if (co_await async::offload([&] { return fs::exists(directory / stored::kBase); })) co_return pins;
  const fs::path base = storage_.blobs() / ObjectId::from(sources.base().id()).str();
  pins.push_back(co_await ensure(base, std::bind_front(&ArtifactCache::get_only_file, this, sources.base())));
  co_await async::offload([&] { link_or_copy(base, directory / stored::kBase); });
  co_return pins;
}

Task<node::Manifest> ArtifactCache::manifest_of(std::string snapshot) const {
  co_return co_await async::offload(
      [&] { return node::Manifest::parse(read_file(path_of(snapshot) / stored::kManifest)); });
}

Task<std::uint64_t> ArtifactCache::put_snapshot(const wire::Bundle& bundle) {
  const fs::path directory = path_of(bundle.subject());
  const auto pin = storage_.pin(directory);
  std::map<std::string, fs::path> files = {{stored::kManifest, directory / stored::kManifest}};
  const node::Manifest manifest = co_await manifest_of(bundle.subject());
  for (const auto& [name, file] : manifest.files) {
    if (!node::is_layer_name(name) && name != stored::kBase) files[name] = directory / name;
  }
  const std::uint64_t bytes = co_await bundles_.put(from_wire(bundle), std::move(files));
  drop_original(directory);
  co_return bytes;
}

Task<std::uint64_t> ArtifactCache::put_base(const wire::Bundle& bundle) {
  const fs::path base = path_of(bundle.subject()) / stored::kBase;
  const std::uint64_t bytes = co_await bundles_.put(from_wire(bundle), {{stored::kBase, base}});
  // Cached for other snapshots that have the same base.
  co_await ensure(storage_.blobs() / ObjectId::from(bundle.id()).str(),
                  [&](fs::path draft) -> Task<fs::path> {
                    co_await async::offload([&] { link_or_copy(base, draft / stored::kBase); });
                    co_return draft / stored::kBase;
                  });
  co_return bytes;
}

Task<wire::Reply> ArtifactCache::serve(const wire::Call& call) {
  wire::Reply reply;
  if (call.has_put_snapshot()) {
    reply.set_bytes(co_await put_snapshot(call.put_snapshot()));
  } else if (call.has_put_base()) {
    reply.set_bytes(co_await put_base(call.put_base()));
  } else if (call.has_put_disk()) {
    const fs::path disk = storage_.image(Digest::from(call.put_disk().subject()));
    reply.set_bytes(co_await bundles_.put(from_wire(call.put_disk()), {{stored::kDisk, disk}}));
    drop_original(disk);
  } else if (const node::Manifest manifest = co_await manifest_of(call.describe_snapshot()); manifest.needs) {
    const node::StoredFile& base = manifest.files.at(stored::kBase);
    reply.set_text(fmt::format("{} {}", base.size, base.checksum));
    reply.set_json(serialize(manifest.needs->to_json()));
  }
  storage_.note_growth();
  co_return reply;
}

void ArtifactCache::hold_original(const fs::path& path) {
  originals_[path] = {storage_.pin(path), monotonic_now()};
}

Task<std::set<SnapshotId>> ArtifactCache::copied_snapshots() {
  std::erase_if(originals_, [](const auto& each) { return each.second.since + 1h < monotonic_now(); });
  std::set<SnapshotId> ids;
  co_await async::offload([&] {
    for (const auto& entry : fs::directory_iterator(storage_.snapshots())) {
      if (const auto id = SnapshotId::parse(entry.path().filename().native())) ids.insert(*id);
    }
  });
  std::erase_if(ids, [this](const SnapshotId& id) { return originals_.contains(path_of(id.str())); });
  co_return ids;
}

}  // namespace airlock::cluster
