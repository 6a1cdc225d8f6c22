#include "store/backup_source.h"

#include "store/schema.h"

namespace airlock::store {

BackupSource::BackupSource(fs::path database) : path_(std::move(database)), connection_(path_) {
  if (format() > latest_format()) {
    throw Error(
        ErrorCode::unsupported,
        fmt::format("the database has format {}, from a later release of Airlock; this one reads up to {}",
                    format(), latest_format()));
  }
}

std::int64_t BackupSource::format() {
  std::int64_t version = 0;
  connection_.query("PRAGMA user_version", {},
                    [&](const Row& row) { version = row.integer("user_version"); });
  return version;
}

StoredArtifacts BackupSource::artifacts() {
  StoredArtifacts found;
  // At each start, the server points the default tag of `base` at its own host's disk. That disk is therefore
  // needed only if something else uses it.
  connection_.query(
      R"(SELECT disk FROM builds WHERE id IN (SELECT build FROM tags JOIN templates ON templates.id = template_id
                                              WHERE NOT (name = 'base' AND tag = 'default'))
         UNION SELECT disk FROM snapshots
         UNION SELECT disk FROM sandboxes WHERE state IN ('running', 'paused', 'suspended'))",
      {}, [&](const Row& row) { found.template_disks.insert(Digest::from(row.text("disk"))); });
  connection_.query("SELECT id FROM snapshots UNION SELECT snapshot FROM sandboxes WHERE snapshot != ''", {},
                    [&](const Row& row) { found.snapshots.insert(SnapshotId::from(row.text("id"))); });
  connection_.query("SELECT id, vm FROM sandboxes WHERE vm != ''", {}, [&](const Row& row) {
    found.vms.emplace(SandboxId::from(row.text("id")), VmId::from(row.text("vm")));
  });
  if (format() >= 3) {
    connection_.query("SELECT id FROM volumes", {},
                      [&](const Row& row) { found.volumes.insert(VolumeId::from(row.text("id"))); });
  }
  return found;
}

std::optional<std::string> BackupSource::pending_operation(const SandboxId& sandbox, const VmId& vm) {
  std::optional<std::string> id;
  connection_.query(
      R"(SELECT operations.id AS id FROM sandboxes JOIN operations ON sandbox = sandboxes.id
         WHERE sandboxes.id = ? AND vm = ? AND ended_at IS NULL ORDER BY operations.epoch DESC LIMIT 1)",
      {sandbox.str(), vm.str()}, [&](const Row& row) { id = row.text("id"); });
  return id;
}

Fd BackupSource::copy(const fs::path& scratch, const std::function<void()>& while_locked) {
  Sqlite reader(path_);
  {
    // Closing this connection releases the lock.
    Sqlite writer(path_);
    // SQLite polls for the lock, which a busy server holds for most of the time.
    writer.script("PRAGMA busy_timeout = 120000; BEGIN IMMEDIATE");
    // A transaction's first read fixes what all its later reads see.
    reader.script("BEGIN; SELECT count(*) FROM sqlite_schema");
    while_locked();
  }
  return reader.copy_to_unnamed_file(scratch);
}

Fd copy_sqlite_file(const fs::path& path, const fs::path& scratch) {
  return Sqlite(path).copy_to_unnamed_file(scratch);
}

}  // namespace airlock::store
