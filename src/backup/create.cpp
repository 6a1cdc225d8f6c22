// create_backup()
#include <sys/resource.h>

#include <thread>

#include "backup/archive_writer.h"
#include "backup/backup.h"
#include "backup/live_disk.h"
#include "backup/output_file.h"
#include "backup/pinned_store.h"
#include "backup/scratch_space.h"
#include "backup/unprivileged_worker.h"
#include "backup/vmm_stopper.h"
#include "base/failpoint.h"
#include "base/version.h"
#include "vmm/vmm.h"

namespace airlock::backup {
namespace {

namespace json = boost::json;

// The server writes its audit records in batches, some 200 ms after it has replied.
constexpr std::chrono::seconds kAuditDelay{1};

Secret existing_storage_key(const DataDir& data) {
  // DataDir would make a new key, which decrypts nothing.
  if (trim(read_file_if_present(data.path() / kStorageKeyFile).value_or("")).empty()) {
    throw Error(
        ErrorCode::not_found,
        data.path().string() + " has no storage-key, without which no backup can be restored; put it back");
  }
  return data.storage_key();
}

HostFiles read_host_files(const DataDir& data, IncludeKeys keys) {
  HostFiles files;
  const auto add = [&](const fs::path& path) {
    if (!is_host_path(path.native())) return;
    if (auto content = read_file_if_present(data.path() / path)) files.emplace(path, *std::move(content));
  };
  add(kConfigFile);
  if (keys == IncludeKeys::no) return files;
  add(kApiKeyFile);
  if (const fs::path authorities = data.path() / kAuthoritiesDirectory; fs::exists(authorities)) {
    for (const auto& entry : fs::directory_iterator(authorities))
      add(fs::path(kAuthoritiesDirectory) / entry.path().filename());
  }
  return files;
}

// Every file of the backup is open at once. Root may lack the capability to raise the hard limit.
void allow_many_open_files() {
  rlimit limit{};
  check(::getrlimit(RLIMIT_NOFILE, &limit), "read the limit on open files");
  const rlim_t most = std::max<rlim_t>(limit.rlim_max, rlim_t{1} << 20U);
  for (const rlimit wanted : {rlimit{most, most}, rlimit{limit.rlim_max, limit.rlim_max}}) {
    if (::setrlimit(RLIMIT_NOFILE, &wanted) == 0) return;
  }
}

void add_live_disk(ArchiveWriter& archive, const PinnedDisk& disk, const fs::path& store,
                   store::BackupSource& records, const VmmStopper& stopper) {
  Fd copy;
  try {
    copy = copy_live_disk(disk.fd, store,
                          {[&](const std::function<void()>& work) { stopper.while_stopped(disk.vm, work); },
                           [&] { return records.pending_operation(disk.sandbox, disk.vm); }});
  } catch (const Error& error) {
    throw Error(error.code(),
                fmt::format("cannot copy the disk of sandbox {}: {}", disk.sandbox.str(), error.what()));
  }
  archive.add_file(disk.path, copy);
}

// No record names a volume's VM, but the VM's disk is a link to the volume's.
std::optional<VmId> vm_serving(const PinnedVolume& volume, const fs::path& store) {
  std::error_code gone;
  for (const fs::path& directory : fs::directory_iterator(store / "vms", gone)) {
    if (fs::equivalent(directory / vmm::file::kDisk, store / volume.path, gone))
      return VmId::parse(directory.filename().native());
  }
  return std::nullopt;
}

// If a VM starts during the copy, the disk changes, and the next attempt stops that VM.
void add_volume(ArchiveWriter& archive, const PinnedVolume& volume, const fs::path& store,
                const VmmStopper& stopper) {
  const auto while_stopped = [&](const std::function<void()>& work) {
    const std::optional<VmId> vm = vm_serving(volume, store);
    vm ? stopper.while_stopped(*vm, work) : work();
  };
  Fd copy;
  try {
    copy = copy_live_disk(volume.fd, store, {while_stopped, [] { return std::nullopt; }});
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("cannot copy {}: {}", volume.path, error.what()));
  }
  archive.add_file(volume.path, copy);
}

void add_pinned_files(ArchiveWriter& archive, const PinnedStore& pinned) {
  std::map<const PinnedFile*, std::string> added;
  for (const auto& [path, file] : pinned.files) {
    if (const auto [first, is_new] = added.try_emplace(file.get(), path); !is_new) {
      archive.add_link(path, first->second);
      continue;
    }
    archive.add_file(path, file->fd);
    // When the host is short of space, a wake boots the guest directly on its stored disk.
    if (path.ends_with("/disk") && modification_time(file->fd) != file->modified_at)
      throw Error(ErrorCode::conflict,
                  fmt::format("a sandbox was booted on {} during the backup; try again", path));
  }
}

json::value write_backup(const fs::path& store, const BackupRequest& request, Header header,
                         const Sealer& sealer, int output, const VmmStopper& stopper) {
  const Instant began = monotonic_now();
  request.verify_key(store, sealer);
  store::BackupSource records(store / kDatabaseFile);
  PinnedStore pinned = PinnedStore::capture(store, records);
  failpoint("store pinned");

  header.database_format = pinned.database_format;
  ArchiveWriter archive(output, header);
  archive.add_file(kDatabaseFile, std::exchange(pinned.database, {}));
  for (PinnedDisk& disk : pinned.disks) {
    add_live_disk(archive, disk, store, records, stopper);
    disk.fd.reset();
  }
  for (const PinnedVolume& volume : pinned.volumes) add_volume(archive, volume, store, stopper);
  add_pinned_files(archive, pinned);
  if (const fs::path audit_log = store / kAuditLogFile; fs::exists(audit_log)) {
    std::this_thread::sleep_for(began + kAuditDelay - monotonic_now());
    require_scratch_space(store, fs::file_size(audit_log));
    archive.add_file(kAuditLogFile, store::copy_sqlite_file(audit_log, new_scratch_path(store)));
  }
  failpoint("backup written");
  return json::object{{"bytes", archive.finish(sealer)}, {"missing", json::value_from(pinned.missing)}};
}

}  // namespace

BackupResult create_backup(const DataDir& data, const BackupRequest& request) {
  // One backup would continue a guest that another has stopped.
  const auto lock = try_lock_file(data.backup_lock());
  if (!lock) throw Error(ErrorCode::conflict, "another backup of " + data.path().string() + " is running");
  const Secret key = existing_storage_key(data);
  const Sealer sealer(key);
  const Header header{.release = std::string(version()),
                      .created_at = now(),
                      .key_fingerprint = fingerprint_of(sealer),
                      .storage_key = request.keys == IncludeKeys::yes ? std::optional(key) : std::nullopt,
                      .sealed_host_files = seal_host_files(sealer, read_host_files(data, request.keys))};

  const VmmStopper stopper(data.store() / "vms");
  OutputFile output(request.file);
  allow_many_open_files();
  const json::value result = run_unprivileged(
      data.path(), [&] { return write_backup(data.store(), request, header, sealer, output.fd(), stopper); });
  if (existing_storage_key(data).reveal() != key.reveal())
    throw Error(ErrorCode::conflict, "the storage key was replaced during the backup; try again");
  output.commit();
  return {result.at("bytes").to_number<std::uint64_t>(),
          json::value_to<std::vector<std::string>>(result.at("missing"))};
}

}  // namespace airlock::backup
