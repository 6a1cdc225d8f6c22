#include "store/schema.h"

#include <array>
#include <boost/algorithm/string/replace.hpp>

#include "base/error.h"
#include "store/columns.h"

namespace airlock::store {
namespace {

// A database's format is the number of these migrations that have been applied. A released migration never
// changes. Times are microseconds since 1970. Maps of strings are JSON objects.
constexpr std::array kMigrations = {
    R"sql(
CREATE TABLE tenants (
  id         TEXT PRIMARY KEY,
  name       TEXT NOT NULL UNIQUE,
  quota      TEXT NOT NULL,
  created_at INTEGER NOT NULL
) STRICT;

CREATE TABLE api_keys (
  tenant     TEXT NOT NULL REFERENCES tenants,
  id         TEXT PRIMARY KEY,
  digest     TEXT NOT NULL UNIQUE,
  name       TEXT NOT NULL,
  role       TEXT NOT NULL,
  is_hosts   INTEGER NOT NULL,
  created_at INTEGER NOT NULL
) STRICT;

CREATE TABLE nodes (
  id   TEXT PRIMARY KEY,
  name TEXT NOT NULL UNIQUE
) STRICT;

CREATE TABLE templates (
  tenant     TEXT NOT NULL REFERENCES tenants,
  id         TEXT PRIMARY KEY,
  name       TEXT NOT NULL,
  created_at INTEGER NOT NULL,
  is_public  INTEGER NOT NULL DEFAULT 0,
  UNIQUE (tenant, name)
) STRICT;

CREATE TABLE builds (
  tenant      TEXT NOT NULL REFERENCES tenants,
  id          TEXT PRIMARY KEY,
  template_id TEXT NOT NULL REFERENCES templates ON DELETE CASCADE,
  tags        TEXT NOT NULL,
  status      TEXT NOT NULL,
  cpus        INTEGER NOT NULL,
  memory_mib  INTEGER NOT NULL,
  disk_mib    INTEGER NOT NULL,
  disk        TEXT,
  profile     TEXT NOT NULL,
  failure     TEXT NOT NULL,
  failed_step TEXT NOT NULL,
  created_at  INTEGER NOT NULL,
  log         TEXT NOT NULL
) STRICT;
CREATE INDEX builds_of_template ON builds (template_id);

CREATE TABLE tags (
  tenant      TEXT NOT NULL REFERENCES tenants,
  template_id TEXT NOT NULL REFERENCES templates ON DELETE CASCADE,
  tag         TEXT NOT NULL,
  build       TEXT NOT NULL REFERENCES builds ON DELETE CASCADE,
  created_at  INTEGER NOT NULL,
  PRIMARY KEY (template_id, tag)
) STRICT;
CREATE INDEX tags_of_build ON tags (build);

CREATE TABLE sandboxes (
  tenant        TEXT NOT NULL REFERENCES tenants,
  id            TEXT PRIMARY KEY,
  node          TEXT NOT NULL REFERENCES nodes,
  template_id   TEXT NOT NULL,
  template_name TEXT NOT NULL,
  disk          TEXT NOT NULL,
  profile       TEXT NOT NULL,
  isolation     TEXT NOT NULL,
  cpus          INTEGER NOT NULL,
  memory_mib    INTEGER NOT NULL,
  disk_mib      INTEGER NOT NULL,
  metadata      TEXT NOT NULL,
  env           TEXT NOT NULL,
  token_seed    TEXT NOT NULL,
  started_at    INTEGER NOT NULL,
  expires_at    INTEGER NOT NULL,
  state         TEXT NOT NULL,
  failure       TEXT NOT NULL,
  epoch         INTEGER NOT NULL,
  sealed_policy TEXT NOT NULL,
  rules         TEXT NOT NULL,
  ingress       TEXT NOT NULL,
  vm            TEXT,
  snapshot      TEXT,
  has_memory    INTEGER NOT NULL,
  used_at       INTEGER NOT NULL,
  stopped_at    INTEGER NOT NULL,
  owed_seconds  INTEGER NOT NULL,
  name          TEXT NOT NULL,
  unquoted      TEXT NOT NULL,
  created_by    TEXT,
  created_at    INTEGER NOT NULL,
  updated_at    INTEGER NOT NULL
) STRICT;
CREATE INDEX sandboxes_in_order ON sandboxes (tenant, state, started_at, id);

CREATE TABLE snapshots (
  tenant       TEXT NOT NULL REFERENCES tenants,
  id           TEXT PRIMARY KEY,
  node         TEXT NOT NULL REFERENCES nodes,
  sandbox      TEXT NOT NULL,
  template_id  TEXT NOT NULL,
  name         TEXT NOT NULL,
  tag          TEXT NOT NULL,
  rolling      INTEGER NOT NULL,
  has_memory   INTEGER NOT NULL,
  disk         TEXT NOT NULL,
  profile      TEXT NOT NULL,
  cpus         INTEGER NOT NULL,
  memory_mib   INTEGER NOT NULL,
  disk_mib     INTEGER NOT NULL,
  env          TEXT NOT NULL,
  created_at   INTEGER NOT NULL,
  UNIQUE (template_id, tag)
) STRICT;
CREATE INDEX snapshots_by_name ON snapshots (tenant, name);
CREATE INDEX snapshots_in_order ON snapshots (tenant, created_at, id);
CREATE INDEX snapshots_of_sandbox ON snapshots (sandbox, created_at);

CREATE TABLE operations (
  tenant     TEXT NOT NULL REFERENCES tenants,
  id         TEXT PRIMARY KEY,
  sandbox    TEXT NOT NULL REFERENCES sandboxes ON DELETE CASCADE,
  epoch      INTEGER NOT NULL,
  kind       TEXT NOT NULL,
  started_at INTEGER NOT NULL,
  ended_at   INTEGER,
  error      TEXT NOT NULL,
  UNIQUE (sandbox, epoch)
) STRICT;

CREATE TABLE errands (
  tenant     TEXT NOT NULL REFERENCES tenants,
  id         TEXT PRIMARY KEY,
  sandbox    TEXT NOT NULL,
  kind       TEXT NOT NULL,
  goal       TEXT NOT NULL,
  created_at INTEGER NOT NULL,
  ended_at   INTEGER,
  error_code TEXT NOT NULL,
  error      TEXT NOT NULL
) STRICT;

CREATE TABLE replies (
  tenant     TEXT NOT NULL REFERENCES tenants,
  id         TEXT PRIMARY KEY,
  created_at INTEGER NOT NULL,
  sealed     TEXT NOT NULL
) STRICT;

CREATE TABLE secrets (
  tenant       TEXT NOT NULL REFERENCES tenants,
  id           TEXT PRIMARY KEY,
  name         TEXT NOT NULL,
  version      INTEGER NOT NULL,
  sealed_value TEXT NOT NULL,
  hosts        TEXT NOT NULL,
  metadata     TEXT NOT NULL,
  created_at   INTEGER NOT NULL,
  updated_at   INTEGER NOT NULL,
  UNIQUE (tenant, name)
) STRICT;

CREATE TABLE egress_logs (
  tenant  TEXT NOT NULL REFERENCES tenants,
  sandbox TEXT PRIMARY KEY REFERENCES sandboxes ON DELETE CASCADE,
  records TEXT NOT NULL
) STRICT;
)sql",
    R"sql(
ALTER TABLE sandboxes ADD COLUMN region TEXT NOT NULL DEFAULT '';
ALTER TABLE sandboxes ADD COLUMN fallback TEXT;
ALTER TABLE sandboxes ADD COLUMN starting_mib INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sandboxes ADD COLUMN keeper TEXT NOT NULL DEFAULT '';
ALTER TABLE sandboxes ADD COLUMN due_at INTEGER;
CREATE INDEX sandboxes_by_creation ON sandboxes (tenant, state, created_at, id);
CREATE INDEX sandboxes_kept ON sandboxes (keeper) WHERE keeper != '' AND state NOT IN ('deleted', 'failed');
CREATE INDEX sandboxes_due ON sandboxes (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX sandboxes_on_node ON sandboxes (node) WHERE vm IS NOT NULL;
CREATE INDEX sandboxes_by_snapshot ON sandboxes (snapshot) WHERE snapshot IS NOT NULL;
CREATE INDEX sandboxes_by_fallback ON sandboxes (fallback) WHERE fallback IS NOT NULL;
CREATE INDEX sandboxes_ended ON sandboxes (updated_at) WHERE state IN ('deleted', 'failed');

ALTER TABLE snapshots ADD COLUMN region TEXT NOT NULL DEFAULT '';
ALTER TABLE builds ADD COLUMN keeper TEXT NOT NULL DEFAULT '';
ALTER TABLE errands ADD COLUMN keeper TEXT NOT NULL DEFAULT '';
CREATE INDEX errands_by_end ON errands (ended_at);
CREATE INDEX replies_by_age ON replies (created_at);

ALTER TABLE nodes ADD COLUMN label TEXT NOT NULL DEFAULT '';
ALTER TABLE nodes ADD COLUMN region TEXT NOT NULL DEFAULT '';
ALTER TABLE nodes ADD COLUMN isolation TEXT NOT NULL DEFAULT '';
ALTER TABLE nodes ADD COLUMN base TEXT NOT NULL DEFAULT '';
ALTER TABLE nodes ADD COLUMN lease_seconds INTEGER NOT NULL DEFAULT 0;
ALTER TABLE nodes ADD COLUMN beats INTEGER NOT NULL DEFAULT 0;
ALTER TABLE nodes ADD COLUMN draining INTEGER NOT NULL DEFAULT 0;
ALTER TABLE nodes ADD COLUMN lost INTEGER NOT NULL DEFAULT 0;
CREATE INDEX nodes_not_lost ON nodes (lost);

CREATE TABLE replicas (
  id      TEXT PRIMARY KEY,
  address TEXT NOT NULL,
  beats   INTEGER NOT NULL
) STRICT;

CREATE TABLE settings (
  id    TEXT PRIMARY KEY,
  value TEXT NOT NULL
) STRICT;

CREATE TABLE objects (
  tenant       TEXT NOT NULL,
  id           TEXT PRIMARY KEY,
  kind         TEXT NOT NULL,
  subject      TEXT,
  region       TEXT NOT NULL,
  stored       INTEGER NOT NULL,
  bytes        INTEGER NOT NULL,
  base         TEXT,
  needs        TEXT NOT NULL,
  created_at   INTEGER NOT NULL,
  wanted_until INTEGER NOT NULL,
  UNIQUE (kind, subject)
) STRICT;
CREATE INDEX objects_by_base ON objects (base) WHERE base IS NOT NULL;
CREATE INDEX objects_by_time ON objects (wanted_until);
)sql",
    R"sql(
ALTER TABLE sandboxes ADD COLUMN crashed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE operations ADD COLUMN cause TEXT NOT NULL DEFAULT '';
ALTER TABLE operations ADD COLUMN event TEXT;
CREATE INDEX operations_with_event ON operations (started_at) WHERE event IS NOT NULL;

ALTER TABLE replicas ADD COLUMN format INTEGER NOT NULL DEFAULT 2;
CREATE INDEX sandboxes_by_name ON sandboxes (tenant, name, state) WHERE name != '';

ALTER TABLE tenants ADD COLUMN reply_bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE replies ADD COLUMN bytes INTEGER NOT NULL DEFAULT 0;
UPDATE replies SET bytes = length(sealed) + 300;
CREATE INDEX replies_by_size ON replies (tenant, bytes);
UPDATE tenants SET reply_bytes = (SELECT coalesce(sum(bytes), 0) FROM replies WHERE tenant = tenants.id);

ALTER TABLE api_keys ADD COLUMN expires_at INTEGER;

ALTER TABLE objects ADD COLUMN sealed_key TEXT NOT NULL DEFAULT '';
ALTER TABLE replicas ADD COLUMN credentials TEXT NOT NULL DEFAULT '';
ALTER TABLE nodes ADD COLUMN credentials TEXT NOT NULL DEFAULT '';

ALTER TABLE errands ADD COLUMN pull TEXT;

CREATE TABLE lower_layers (
  tenant TEXT NOT NULL,
  object TEXT NOT NULL REFERENCES objects ON DELETE CASCADE,
  layer  TEXT NOT NULL,
  PRIMARY KEY (object, layer)
) STRICT;
CREATE INDEX lower_layers_by_layer ON lower_layers (layer);

CREATE TABLE volumes (
  tenant     TEXT NOT NULL REFERENCES tenants,
  id         TEXT PRIMARY KEY,
  name       TEXT NOT NULL,
  size_mib   INTEGER NOT NULL,
  created_at INTEGER NOT NULL,
  region     TEXT NOT NULL,
  UNIQUE (tenant, name)
) STRICT;
CREATE TABLE volume_disks (
  tenant   TEXT NOT NULL,
  id       TEXT PRIMARY KEY,
  object   TEXT NOT NULL UNIQUE REFERENCES objects ON DELETE CASCADE,
  size_mib INTEGER NOT NULL,
  node     TEXT,
  is_held  INTEGER NOT NULL,
  epoch    INTEGER NOT NULL,
  version  INTEGER NOT NULL
) STRICT;
ALTER TABLE sandboxes ADD COLUMN volumes TEXT NOT NULL DEFAULT '[]';
CREATE INDEX sandboxes_with_volumes ON sandboxes (tenant) WHERE volumes != '[]';

ALTER TABLE sandboxes ADD COLUMN runs_detached INTEGER NOT NULL DEFAULT 0;
ALTER TABLE snapshots ADD COLUMN metadata TEXT NOT NULL DEFAULT '{}';
ALTER TABLE builds ADD COLUMN ended_at INTEGER;
ALTER TABLE builds ADD COLUMN max_cpus INTEGER NOT NULL DEFAULT 0;
ALTER TABLE builds ADD COLUMN max_memory_mib INTEGER NOT NULL DEFAULT 0;
ALTER TABLE secrets ADD COLUMN random_reference TEXT NOT NULL DEFAULT '';
ALTER TABLE secrets ADD COLUMN kind INTEGER NOT NULL DEFAULT 0;

CREATE TABLE signing_keys (
  tenant     TEXT NOT NULL REFERENCES tenants,
  id         TEXT PRIMARY KEY,
  sealed_key TEXT NOT NULL,
  UNIQUE (tenant)
) STRICT;

CREATE TABLE event_subjects (
  tenant        TEXT NOT NULL,
  id            TEXT PRIMARY KEY,
  template_id   TEXT NOT NULL,
  template_name TEXT NOT NULL,
  build         TEXT,
  metadata      TEXT NOT NULL,
  cpus          INTEGER NOT NULL,
  memory_mib    INTEGER NOT NULL,
  disk_mib      INTEGER NOT NULL,
  last_event_at INTEGER NOT NULL
) STRICT;
CREATE INDEX event_subjects_by_age ON event_subjects (last_event_at);

CREATE TABLE sandbox_events (
  tenant         TEXT NOT NULL,
  id             TEXT PRIMARY KEY,
  sandbox        TEXT NOT NULL,
  type           TEXT NOT NULL,
  data           TEXT NOT NULL,
  time           INTEGER NOT NULL,
  run_started_at INTEGER NOT NULL,
  running_change INTEGER NOT NULL
) STRICT;
CREATE INDEX sandbox_events_of_tenant ON sandbox_events (tenant, time);
CREATE INDEX sandbox_events_of_sandbox ON sandbox_events (sandbox, time);
CREATE INDEX sandbox_events_by_age ON sandbox_events (time);

CREATE TABLE webhooks (
  tenant        TEXT NOT NULL REFERENCES tenants,
  id            TEXT PRIMARY KEY,
  name          TEXT NOT NULL,
  url           TEXT NOT NULL,
  types         TEXT NOT NULL,
  enabled       INTEGER NOT NULL,
  sealed_secret TEXT NOT NULL,
  created_at    INTEGER NOT NULL
) STRICT;
CREATE INDEX webhooks_of_tenant ON webhooks (tenant);

CREATE TABLE webhook_deliveries (
  tenant  TEXT NOT NULL,
  id      TEXT PRIMARY KEY,
  webhook TEXT NOT NULL,
  event   TEXT NOT NULL,
  time    INTEGER NOT NULL,
  tries   INTEGER NOT NULL,
  due_at  INTEGER NOT NULL
) STRICT;
CREATE INDEX webhook_deliveries_due ON webhook_deliveries (due_at);
CREATE INDEX webhook_deliveries_of_webhook ON webhook_deliveries (webhook, due_at);

CREATE TABLE webhook_attempts (
  tenant           TEXT NOT NULL,
  id               TEXT PRIMARY KEY,
  webhook          TEXT NOT NULL,
  event            TEXT NOT NULL,
  time             INTEGER NOT NULL,
  duration_ms      INTEGER NOT NULL,
  url              TEXT NOT NULL,
  status           INTEGER NOT NULL,
  response_headers TEXT NOT NULL,
  response_body    TEXT NOT NULL,
  error_class      TEXT NOT NULL,
  error            TEXT NOT NULL
) STRICT;
CREATE INDEX webhook_attempts_of_webhook ON webhook_attempts (webhook, time);
CREATE INDEX webhook_attempts_of_event ON webhook_attempts (event);
CREATE INDEX webhook_attempts_by_age ON webhook_attempts (time);

ALTER TABLE sandboxes ADD COLUMN forked_from TEXT;
ALTER TABLE sandboxes ADD COLUMN from_snapshot TEXT;
CREATE INDEX sandboxes_by_fork_source ON sandboxes (forked_from) WHERE forked_from IS NOT NULL;
CREATE INDEX sandboxes_by_snapshot_source ON sandboxes (from_snapshot) WHERE from_snapshot IS NOT NULL;
CREATE INDEX builds_in_order ON builds (tenant, created_at, id);
)sql",
};

// The migrations of the audit log, under the same rules.
constexpr std::array kAuditMigrations = {
    R"sql(
CREATE TABLE records (
  sequence    INTEGER PRIMARY KEY AUTOINCREMENT,
  time        INTEGER NOT NULL,
  tenant      TEXT NOT NULL,
  tenant_name TEXT NOT NULL,
  key         TEXT,
  key_name    TEXT NOT NULL,
  request     TEXT NOT NULL,
  sandbox     TEXT,
  action      TEXT NOT NULL,
  error       TEXT NOT NULL,
  details     TEXT NOT NULL
) STRICT;
CREATE INDEX records_of_tenant ON records (tenant);
CREATE INDEX records_by_action ON records (tenant, action);
CREATE INDEX records_of_sandbox ON records (sandbox);

CREATE TABLE subjects (
  tenant   TEXT NOT NULL,
  id       TEXT PRIMARY KEY,
  metadata TEXT NOT NULL,
  ended    INTEGER NOT NULL
) STRICT;

CREATE TABLE exports (
  id       TEXT PRIMARY KEY,
  sequence INTEGER NOT NULL
) STRICT;
)sql",
    R"sql(
ALTER TABLE records ADD COLUMN operation TEXT;
CREATE UNIQUE INDEX records_by_operation ON records (operation) WHERE operation IS NOT NULL;

CREATE TABLE audit_settings (
  id    TEXT PRIMARY KEY,
  value INTEGER NOT NULL
) STRICT;
INSERT INTO audit_settings (id, value)
  SELECT 'no_period_through', sequence FROM records ORDER BY sequence DESC LIMIT 1;

CREATE TABLE audit_usage (
  id    TEXT PRIMARY KEY,
  bytes INTEGER NOT NULL
) STRICT;
INSERT INTO audit_usage (id, bytes)
  SELECT tenant, sum(bytes) FROM (
    SELECT tenant, length(details) + length(error) + length(request) + 300 AS bytes FROM records
    UNION ALL SELECT tenant, length(metadata) FROM subjects) AS sizes
  GROUP BY tenant;
)sql",
};

std::string in_postgres_words(std::string migration) {
  for (const auto& [from, to] :
       {std::pair{"PRIMARY KEY AUTOINCREMENT", "GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY"},
        {" INTEGER", " BIGINT"},
        {" TEXT", R"( TEXT COLLATE "C")"},
        {") STRICT", ")"}})
    boost::replace_all(migration, from, to);
  return migration;
}

// PostgreSQL fails a prepared `SELECT *` for good once its table has a new column. Replicas that are running
// reconnect and prepare it again, as after a restart of the database. One that waits to migrate is left
// alone.
void end_replicas_connections(SqlConnection& database) {
  if (database.execute("SELECT id FROM replicas") == 0) return;
  database.script(R"(SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                     WHERE datname = current_database() AND usename = current_user AND pid != pg_backend_pid()
                       AND application_name = current_setting('application_name')
                       AND pid NOT IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND pid IS NOT NULL
                                         AND objid::bigint = (hashtextextended('migrations', 0) & 4294967295)))");
}

// SQLite has the format in a file's user_version. PostgreSQL has both in the table `formats`.
void apply_missing(SqlConnection& database, const std::string& name,
                   std::span<const char* const> migrations) {
  const bool sqlite = database.engine() == Engine::sqlite;
  const auto format = [&] {
    size_t version = 0;
    database.query(sqlite ? "PRAGMA user_version"
                          : "SELECT version AS user_version FROM formats WHERE id = '" + name + "'",
                   {}, [&](const Row& row) { version = static_cast<size_t>(row.integer("user_version")); });
    if (version <= migrations.size()) return version;
    throw Error(
        ErrorCode::unsupported,
        fmt::format("the database has format {}, from a later release of Airlock; this one reads up to {}",
                    version, migrations.size()));
  };
  // Replicas that start together migrate one at a time.
  const auto locked = [&](const std::function<void()>& change) {
    database.transaction(change, "migrations");
  };
  if (!sqlite)
    locked([&] {
      database.script("CREATE TABLE IF NOT EXISTS formats (id TEXT PRIMARY KEY, version BIGINT NOT NULL)");
    });
  bool has_changed = false;
  while (format() < migrations.size()) {
    locked([&] {
      const size_t version = format();
      if (version == migrations.size()) return;
      database.script(sqlite ? fmt::format("{} PRAGMA user_version = {}", migrations[version], version + 1)
                             : "SET LOCAL statement_timeout = 0;" + in_postgres_words(migrations[version]));
      if (!sqlite)
        upsert(database, "formats", {{"id", name}, {"version", static_cast<std::int64_t>(version + 1)}});
      has_changed = true;
    });
  }
  if (!sqlite && has_changed) end_replicas_connections(database);
}

}  // namespace

void migrate(SqlConnection& database) { apply_missing(database, "records", kMigrations); }

void require_migrated(SqlConnection& database) {
  std::int64_t version = 0;
  database.query("SELECT 1 AS one FROM pg_tables WHERE tablename = 'formats'", {},
                 [&](const Row&) { version = 1; });
  if (version == 0)
    throw Error(ErrorCode::not_found, "the database belongs to no cluster: no replica has used it");
  database.query("SELECT version FROM formats WHERE id = 'records'", {},
                 [&](const Row& row) { version = row.integer("version"); });
  if (version < latest_format())
    throw Error(ErrorCode::conflict, "the cluster runs an earlier release; upgrade it first");
}

std::int64_t latest_format() { return std::ssize(kMigrations); }

void migrate_audit(SqlConnection& database) { apply_missing(database, "audit", kAuditMigrations); }

}  // namespace airlock::store
