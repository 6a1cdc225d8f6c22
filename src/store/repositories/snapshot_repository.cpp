#include "store/repositories/snapshot_repository.h"

#include "base/public_id.h"
#include "store/columns.h"
#include "store/search_sql.h"

namespace airlock::store {
namespace {

constexpr const char* kTeamOfSnapshot = "(SELECT name FROM tenants WHERE id = snapshots.tenant)";
constexpr const char* kSandboxNameOfSnapshot = "(SELECT name FROM sandboxes WHERE id = snapshots.sandbox)";
constexpr const char* kSnapshotLabel = "coalesce(nullif(name, '') || ':' || tag, '')";

Snapshot snapshot_from(const Row& row, const ColumnCipher& cipher) {
  return {.tenant = TenantId::from(row.text("tenant")),
          .id = SnapshotId::from(row.text("id")),
          .node = NodeId::from(row.text("node")),
          .sandbox = SandboxId::from(row.text("sandbox")),
          .template_id = TemplateId::from(row.text("template_id")),
          .name = row.text("name"),
          .tag = row.text("tag"),
          .rolling = row.integer("rolling") != 0,
          .has_memory = row.integer("has_memory") != 0,
          .disk = Digest::from(row.text("disk")),
          .profile = profile_from(boost::json::parse(row.text("profile"))),
          .resources = resources_in(row),
          .env = cipher.decode_env(row.text("env"), row.text("id")),
          .created_at = time_in(row, "created_at"),
          .team = row.text("team"),
          .region = row.text("region"),
          .metadata = variables_in(row, "metadata"),
          .sandbox_name = row.text("sandbox_name")};
}

void write_snapshot(SqlConnection& sql, const Snapshot& s, const ColumnCipher& cipher) {
  upsert(sql, "snapshots",
         {{"tenant", s.tenant.str()},
          {"id", s.id.str()},
          {"node", s.node.str()},
          {"sandbox", s.sandbox.str()},
          {"template_id", s.template_id.str()},
          {"name", s.name},
          {"tag", s.tag},
          {"rolling", stored(s.rolling)},
          {"has_memory", stored(s.has_memory)},
          {"disk", s.disk.str()},
          {"profile", serialize(to_json(s.profile))},
          {"cpus", s.resources.cpus},
          {"memory_mib", s.resources.memory_mib},
          {"disk_mib", s.resources.disk_mib},
          {"env", cipher.encode_env(s.env, s.id.str())},
          {"created_at", stored(s.created_at)},
          {"region", s.region},
          {"metadata", stored(s.metadata)}});
}

std::vector<SnapshotId> snapshot_ids(SqlConnection& sql, const std::string& text,
                                     const std::vector<Value>& values) {
  std::vector<SnapshotId> ids;
  sql.query(text, values, [&](const Row& row) { ids.push_back(SnapshotId::from(row.text("id"))); });
  return ids;
}

std::vector<SnapshotId> erase_where(SqlConnection& sql, const std::string& condition,
                                    const std::vector<Value>& values) {
  return snapshot_ids(sql, "DELETE FROM snapshots WHERE " + condition + " RETURNING id", values);
}

Statement snapshots_matching(Engine engine, const TenantId& tenant, const SnapshotFilter& filter) {
  Statement condition{"tenant = ?", {tenant.str()}};
  if (filter.sandbox) append_and(condition, {"sandbox = ?", {filter.sandbox->str()}});
  if (filter.text.empty()) return condition;
  append_and(condition, either_of({contains_text(engine, kSnapshotLabel, filter.text),
                                   contains_id(engine, "id", kIdPrefix<SnapshotId>, filter.text),
                                   contains_id(engine, "sandbox", kIdPrefix<SandboxId>, filter.text),
                                   contains_text(engine, kSandboxNameOfSnapshot, filter.text)}));
  return condition;
}

}  // namespace

Task<std::vector<SnapshotId>> SnapshotRepository::put(Snapshot record, std::int64_t rolling_kept) {
  std::vector<SnapshotId> displaced;
  co_await connections_.run([&](SqlConnection& sql) {
    sql.transaction(
        [&] {
          sql.query("SELECT template_id FROM snapshots WHERE tenant = ? AND name = ? AND name != '' LIMIT 1",
                    {record.tenant.str(), record.name},
                    [&](const Row& row) { record.template_id = TemplateId::from(row.text("template_id")); });
          // The snapshot never displaces itself, which a retry would otherwise do.
          displaced =
              record.rolling
                  ? erase_where(
                        sql, R"(id IN (SELECT id FROM snapshots WHERE sandbox = ? AND rolling = 1 AND id != ?
                                              ORDER BY created_at DESC LIMIT 1000 OFFSET ?))",
                        {record.sandbox.str(), record.id.str(), rolling_kept - 1})
                  : erase_where(sql, "template_id = ? AND tag = ? AND id != ?",
                                {record.template_id.str(), record.tag, record.id.str()});
          write_snapshot(sql, record, cipher_);
        },
        "snapshots of " + record.tenant.str());
  });
  co_return displaced;
}

Task<std::vector<SnapshotId>> SnapshotRepository::erase_named(TenantId tenant,
                                                              std::string name_or_template_id) {
  co_return co_await connections_.run([&](SqlConnection& sql) {
    return erase_where(sql, "tenant = ?1 AND (name = ?2 OR template_id = ?2)",
                       {tenant.str(), name_or_template_id});
  });
}

Task<std::vector<SnapshotId>> SnapshotRepository::erase(TenantId tenant, SnapshotId id) {
  co_return co_await connections_.run([&](SqlConnection& sql) {
    return erase_where(sql, "tenant = ? AND id = ?", {tenant.str(), id.str()});
  });
}

Task<std::vector<SnapshotId>> SnapshotRepository::erase_orphaned_rolling() {
  co_return co_await connections_.run([&](SqlConnection& sql) {
    return erase_where(
        sql,
        R"(rolling = 1 AND NOT EXISTS (SELECT 1 FROM sandboxes WHERE sandboxes.id = snapshots.sandbox
                                                  AND state NOT IN ('deleting', 'deleted')))",
        {});
  });
}

Task<std::vector<SnapshotId>> SnapshotRepository::ids_on(NodeId node) {
  co_return co_await connections_.run([&](SqlConnection& sql) {
    return snapshot_ids(sql, "SELECT id FROM snapshots WHERE node = ?", {node.str()});
  });
}

Task<std::vector<Snapshot>> SnapshotRepository::list(TenantId tenant, SnapshotQuery query) {
  std::string text = fmt::format("SELECT *, {} AS team, {} AS sandbox_name FROM snapshots WHERE tenant = ?",
                                 kTeamOfSnapshot, kSandboxNameOfSnapshot);
  std::vector<Value> values = {tenant.str()};
  const auto require = [&](const std::string& clause, std::initializer_list<Value> its_values) {
    text += " AND " + clause;
    values.insert(values.end(), its_values);
  };
  if (query.id) require("id = ?", {query.id->str()});
  if (query.sandbox) require("sandbox = ?", {*query.sandbox});
  if (query.name) require("(name = ? OR template_id = ?)", {*query.name, *query.name});
  if (query.tag) require("tag = ?", {*query.tag});
  if (query.cursor)
    require("(created_at, id) < (?, ?)", {stored(query.cursor->first), query.cursor->second.str()});
  text += " ORDER BY created_at DESC, id DESC LIMIT ?";
  values.emplace_back(query.limit);
  co_return co_await connections_.run([&](SqlConnection& sql) {
    std::vector<Snapshot> found;
    sql.query(text, values, [&](const Row& row) { found.push_back(snapshot_from(row, cipher_)); });
    return found;
  });
}

Task<std::vector<Listed<Snapshot>>> SnapshotRepository::search(TenantId tenant, SnapshotFilter filter,
                                                               PageRequest page) {
  Statement rows = snapshots_matching(connections_.engine(), tenant, filter);
  rows.sql = fmt::format("SELECT *, {} AS sort_key FROM snapshots WHERE {}",
                         page.sort == SortField::name ? text_sort_key(kSnapshotLabel) : "''", rows.sql);
  const Statement select = select_page(rows, page);
  co_return co_await connections_.select(
      fmt::format("SELECT *, {} AS team, {} AS sandbox_name FROM ({}) AS snapshots {}", kTeamOfSnapshot,
                  kSandboxNameOfSnapshot, select.sql, order_of(page)),
      select.values,
      [&](const Row& row) { return Listed<Snapshot>{snapshot_from(row, cipher_), position_in(row)}; });
}

Task<std::int64_t> SnapshotRepository::count(TenantId tenant, SnapshotFilter filter) {
  const Statement condition = snapshots_matching(connections_.engine(), tenant, filter);
  co_return (co_await connections_.select("SELECT count(*) AS n FROM snapshots WHERE " + condition.sql,
                                          condition.values, [](const Row& row) { return row.integer("n"); }))
      .at(0);
}

}  // namespace airlock::store
