#include "node/snapshot/snapshot_cache.h"

#include "base/files.h"
#include "base/scope_guard.h"
#include "crypto/digest.h"
#include "image/layer_map.h"
#include "vmm/host.h"

namespace airlock::node {
namespace {

std::string short_digest(const std::string& text) { return digest_of(text).str().substr(0, 32); }

std::string key_of(const VmConfig& vm_config, image::GuestRole role) {
  const GuestProfile& profile = vm_config.profile;
  const Resources& size = vm_config.resources;
  return short_digest(serialize(boost::json::array{
      vm_config.tenant.str(), vm_config.disk.str(), profile.user, profile.workdir,
      boost::json::value_from(profile.env), profile.start, profile.ready, profile.start_policy, size.cpus,
      size.memory_mib, size.disk_mib, static_cast<int>(role)}));
}

const char* name_of(image::GuestRole role) {
  return role == image::GuestRole::builder   ? "builder"
         : role == image::GuestRole::volume  ? "volume server"
         : role == image::GuestRole::generic ? "generic guest"
                                             : "template";
}

}  // namespace

SnapshotCache::SnapshotCache(VmEnvironment vm_environment, Storage& storage, const GuestSetup& setup,
                             EgressSetup egress)
    : environment_(std::move(vm_environment)),
      storage_(storage),
      setup_(setup),
      egress_(std::move(egress)),
      directory_(storage.cache() /
                 short_digest(environment_.driver.traits().fingerprint + storage.guest_fingerprint() +
                              vmm::cpu_model() + vmm::cpu_features() + setup.fingerprint())) {
  fs::create_directory(directory_);
  for (const auto& item : fs::directory_iterator(directory_)) {
    if (item.path().has_extension()) fs::remove_all(item.path());
  }
}

Task<> SnapshotCache::drop_stale() {
  co_await async::offload_bulk([this] {
    for (const auto& item : fs::directory_iterator(storage_.cache())) {
      if (item.path() != directory_) fs::remove_all(item.path());
    }
  });
}

Task<std::shared_ptr<CachedSnapshot>> SnapshotCache::open(fs::path directory) {
  const auto held = std::make_shared<std::pair<CachedSnapshot, Storage::Pin>>(CachedSnapshot{{directory}},
                                                                              storage_.pin(directory));
  const auto names = co_await async::offload(
      [&] { return touch(directory) ? std::optional(read_file(directory / stored::kNames)) : std::nullopt; });
  if (!names) co_return nullptr;
  held->first.names = *names;
  co_return std::shared_ptr<CachedSnapshot>(held, &held->first);
}

Task<std::shared_ptr<CachedSnapshot>> SnapshotCache::open_or_make(fs::path directory,
                                                                  std::function<Task<>(fs::path)> make) {
  const auto pin = storage_.pin(directory);
  const auto lock = co_await locks_.lock(directory);
  if (auto snapshot = co_await open(directory)) co_return snapshot;
  co_await make(directory);
  storage_.note_growth();
  if (auto snapshot = co_await open(directory)) co_return snapshot;
  throw Error(ErrorCode::internal, "a new snapshot has been removed from " + directory_.string());
}

Task<std::shared_ptr<const CachedSnapshot>> SnapshotCache::find(VmConfig vm_config) {
  co_return co_await open(directory_ / key_of(vm_config, image::GuestRole::sandbox));
}

Task<std::shared_ptr<const CachedSnapshot>> SnapshotCache::get(VmConfig vm_config, Output output,
                                                               image::GuestRole role, jail::Priority priority,
                                                               NfsClient nfs) {
  co_return co_await open_or_make(directory_ / key_of(vm_config, role), [&](fs::path directory) -> Task<> {
    BootFiles boot =
        storage_.boot_files(co_await async::offload([&] { return storage_.files_of(vm_config.disk); }));
    boot.role = role;
    co_await boot_and_save(std::move(boot), vm_config.resources, priority, directory,
                           [&](Vm& vm) { return warm_up_guest(vm, vm_config, role, output, nfs); });
  });
}

Task<std::shared_ptr<const CachedSnapshot>> SnapshotCache::get_generic(VmConfig vm_config) {
  const LayerFiles layers = co_await async::offload([&] { return storage_.files_of(vm_config.disk); });
  const size_t drives = layers.size() == 1 ? 1 : 1 + image::kMaxLowerLayers;
  const Resources& size = vm_config.resources;
  const std::string key = short_digest(fmt::format("generic {} {} {} {} {}", vm_config.tenant.str(),
                                                   size.cpus, size.memory_mib, size.disk_mib, drives));
  const auto snapshot = co_await open_or_make(directory_ / key, [&](fs::path directory) {
    // The guest remembers only the size of its drives, which every layer has.
    BootFiles boot =
        storage_.boot_files(fill_drives({storage_.image(storage_.base_assets().base_disk.digest)}, drives));
    boot.role = image::GuestRole::generic;
    return boot_and_save(std::move(boot), size, jail::Priority::normal, std::move(directory),
                         [](Vm& vm) -> Task<std::string> {
                           co_await vm.pause();
                           co_return "";
                         });
  });
  snapshot->files.layers = fill_drives(layers, drives);
  const auto prepared = co_await open(directory_ / key_of(vm_config, image::GuestRole::generic));
  snapshot->is_set_up = prepared != nullptr;
  if (!prepared) co_return snapshot;
  snapshot->files.write_disk = [prepared](const fs::path& target, mode_t mode) {
    copy_sparse(prepared->files.directory / stored::kDisk, target, mode);
  };
  co_return snapshot;
}

Task<> SnapshotCache::save_prepared_disk(VmConfig vm_config, Vm& vm) {
  co_await open_or_make(directory_ / key_of(vm_config, image::GuestRole::generic),
                        [&](fs::path directory) -> Task<> {
                          co_await vm.freeze_disk();
                          co_await async::offload_bulk([&] { collect_disk(vm.directory(), directory); });
                        });
}

Task<bool> SnapshotCache::has_prepared_disk(VmConfig vm_config) {
  co_return co_await open(directory_ / key_of(vm_config, image::GuestRole::generic)) != nullptr;
}

Task<> SnapshotCache::destroy_booting_vms() {
  for (const auto& vm : std::set(booting_)) co_await vm->destroy();
}

Task<> SnapshotCache::boot_and_save(BootFiles boot, Resources size, jail::Priority priority,
                                    fs::path directory, std::function<Task<std::string>(Vm&)> prepare) {
  spdlog::info("booting a {} once, for {} vCPU, {} MiB of memory and {} MiB of disk", name_of(boot.role),
               size.cpus, size.memory_mib, size.disk_mib);
  const auto vm =
      co_await Vm::start(environment_, {.origin = std::move(boot), .resources = size, .priority = priority});
  booting_.insert(vm);
  const ScopeGuard forget([&] { booting_.erase(vm); });
  co_await vm->or_destroy([&]() -> Task<> {
    const std::string names = co_await prepare(*vm);
    co_await vm->save();
    co_await async::offload_bulk([&] { collect_snapshot(vm->directory(), {directory}, names); });
  }());
  co_await vm->destroy();
}

Task<std::string> SnapshotCache::warm_up_guest(Vm& vm, VmConfig vm_config, image::GuestRole role,
                                               Output output, NfsClient nfs) {
  if (role == image::GuestRole::volume) {
    co_await load_volume_server(vm);
    co_await vm.pause();
    co_return "";
  }
  const GuestProfile& profile = vm_config.profile;
  const bool builder = role == image::GuestRole::builder;
  const auto egress = std::make_shared<GatewayController>(
      vm, egress_, EgressSpec{.policy = Secret(profile.start_policy), .tenant = vm_config.tenant});
  co_await setup_.apply(vm, profile.env);
  if (!builder && nfs == NfsClient::loaded) co_await load_nfs_client(vm);
  const bool busy = co_await has_services(vm, profile);
  const guest::Init identity = identity_of(profile, {}, setup_.environment());
  if (busy && !builder) co_await egress->open();
  co_await (builder ? vm.initialize(identity) : warm_up(vm, identity, "ls /", "python3 -c pass"));
  co_await start_services(vm, profile, std::move(output));
  co_await vm.sync();
  co_await (busy ? vm.freeze_and_pause() : vm.pause());
  co_return egress->names();
}

}  // namespace airlock::node
