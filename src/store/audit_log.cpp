#include "store/audit_log.h"

#include "base/files.h"
#include "store/columns.h"
#include "store/schema.h"

namespace airlock::store {
namespace {

constexpr const char* kDaysSetting = "days";
// The setting that holds the sequence of the last record of format 1.
constexpr const char* kNoPeriodSetting = "no_period_through";

// Each adds a batch's bytes to one tenant's total, and must run before the batch. An update for each row
// would leave PostgreSQL a long chain of versions of that total to walk.
std::vector<Statement> statements_to_count(Engine engine, const std::vector<AuditSubject>& subjects,
                                           const std::vector<AuditRecord>& records) {
  struct Addition {
    std::int64_t record_bytes = 0;
    boost::json::object subject_bytes;
  };
  std::map<TenantId, Addition> additions;
  for (const AuditSubject& each : subjects)
    additions[each.tenant].subject_bytes[each.id.str()] = each.metadata.size();
  for (const AuditRecord& each : records) additions[each.tenant].record_bytes += stored_size(each);
  const std::string text = fmt::format(
      R"(INSERT INTO audit_usage (id, bytes)
         SELECT ?, CAST(? AS BIGINT) + coalesce(sum(CAST(item.value AS BIGINT)), 0) FROM {} AS item
         WHERE (SELECT 1 FROM subjects WHERE subjects.id = item.key) IS NULL
         ON CONFLICT (id) DO UPDATE SET bytes = audit_usage.bytes + excluded.bytes)",
      engine == Engine::sqlite ? "json_each(?)" : "json_each_text(CAST(? AS json))");
  std::vector<Statement> statements;
  statements.reserve(additions.size());
  for (const auto& [tenant, added] : additions)
    statements.push_back({text, {tenant.str(), added.record_bytes, serialize(added.subject_bytes)}});
  return statements;
}

// Inserts many rows with each statement. There are only two sizes, because each text is prepared and kept.
void add_inserts(std::vector<Statement>& statements, std::string_view table,
                 std::span<const std::vector<Value>> rows, std::string_view on_conflict) {
  constexpr size_t kRowsAtOnce = 32;
  while (!rows.empty()) {
    const size_t count = rows.size() >= kRowsAtOnce ? kRowsAtOnce : 1;
    const std::string tuple = fmt::format("({})", fmt::join(std::vector(rows[0].size(), '?'), ", "));
    Statement& statement = statements.emplace_back(
        Statement{fmt::format("INSERT INTO {} VALUES {} ON CONFLICT {}", table,
                              fmt::join(std::vector(count, tuple), ", "), on_conflict)});
    for (const std::vector<Value>& row : rows.first(count))
      statement.values.insert(statement.values.end(), row.begin(), row.end());
    rows = rows.subspan(count);
  }
}

// Runs a DELETE that returns its rows, and subtracts their sizes from their tenants' totals. Returns the row
// count.
int erase_counted(SqlConnection& sql, const Statement& erase,
                  const std::function<std::int64_t(const Row&)>& size_of) {
  int count = 0;
  const auto change = [&] {
    std::map<std::string, std::int64_t> freed;
    sql.query(erase.sql, erase.values, [&](const Row& row) {
      freed[row.text("tenant")] += size_of(row);
      ++count;
    });
    // The migration to format 2 counted characters, which may be fewer than the bytes.
    for (const auto& [tenant, bytes] : freed)
      sql.execute(
          "UPDATE audit_usage SET bytes = CASE WHEN bytes > ?1 THEN bytes - ?1 ELSE 0 END WHERE id = ?2",
          {bytes, tenant});
  };
  sql.transaction(change, "audit");
  return count;
}

AuditRecord audit_record_from(const Row& row) {
  return {.tenant = TenantId::from(row.text("tenant")),
          .key = KeyId::parse(row.text("key")),
          .sandbox = SandboxId::parse(row.text("sandbox")),
          .action = row.text("action"),
          .details = row.text("details"),
          .error = row.text("error"),
          .request = row.text("request"),
          .tenant_name = row.text("tenant_name"),
          .key_name = row.text("key_name"),
          .time = time_in(row, "time"),
          .sequence = row.integer("sequence"),
          .metadata = row.text("metadata")};
}

}  // namespace

std::vector<Statement> statements_to_append(const std::vector<AuditSubject>& subjects,
                                            const std::vector<AuditRecord>& records) {
  std::vector<Statement> statements;
  // Only a sandbox's last entry counts, and one statement cannot update a row twice.
  std::map<SandboxId, std::vector<Value>> last;
  for (const AuditSubject& each : subjects)
    last[each.id] = {each.tenant.str(), each.id.str(), each.metadata, stored(each.ended)};
  std::vector<std::vector<Value>> rows;
  rows.reserve(std::max(last.size(), records.size()));
  for (auto& [id, row] : last) rows.push_back(std::move(row));
  add_inserts(
      statements, "subjects (tenant, id, metadata, ended)", rows,
      "(id) DO UPDATE SET tenant = excluded.tenant, metadata = excluded.metadata, ended = excluded.ended");
  rows.clear();
  for (const AuditRecord& each : records) {
    rows.push_back({stored(each.time), each.tenant.str(), each.tenant_name, stored(each.key), each.key_name,
                    each.request, stored(each.sandbox), each.action, each.error, each.details,
                    stored(each.operation)});
  }
  add_inserts(statements,
              "records (time, tenant, tenant_name, key, key_name, request, sandbox, action, error, details, "
              "operation)",
              rows, "DO NOTHING");
  return statements;
}

AuditLog::AuditLog(std::string location) : connections_(std::move(location), 2, migrate_audit) {}

Task<> AuditLog::append(const std::vector<AuditSubject>& subjects, const std::vector<AuditRecord>& records) {
  co_await connections_.run([&](SqlConnection& sql) {
    std::vector<Statement> statements = statements_to_count(sql.engine(), subjects, records);
    std::ranges::move(statements_to_append(subjects, records), std::back_inserter(statements));
    // Without the lock a later sequence could become visible before an earlier one, which a reader would then
    // skip.
    if (sql.engine() == Engine::postgres)
      statements.insert(statements.begin(), {"SELECT pg_advisory_xact_lock(hashtextextended('audit', 0))"});
    sql.together(statements, FlushMode::now);
  });
}

Task<std::vector<AuditRecord>> AuditLog::read(AuditQuery query) {
  // A caller can name another tenant's sandbox, so the tenant is part of the join.
  std::string text = R"(SELECT records.*, metadata FROM records
                       LEFT JOIN subjects ON subjects.id = sandbox AND subjects.tenant = records.tenant
                       WHERE sequence > ? AND sequence < ?)";
  std::vector<Value> values = {query.after, query.before};
  const auto require = [&](const char* column, const std::string& value) {
    text += fmt::format(" AND {} = ?", column);
    values.emplace_back(value);
  };
  if (query.tenant) require("records.tenant", query.tenant->str());
  if (query.sandbox) require("sandbox", query.sandbox->str());
  if (query.action) require("action", *query.action);
  text += fmt::format(" ORDER BY sequence {} LIMIT ?", query.newest_first ? "DESC" : "ASC");
  values.emplace_back(query.limit);
  std::vector<AuditRecord> found;
  size_t bytes = 0;
  const auto add = [&](const Row& row) {
    if (bytes > 4 * kMiB) return;
    const AuditRecord& record = found.emplace_back(audit_record_from(row));
    bytes += record.metadata.size() + record.details.size();
  };
  co_await connections_.run([&](SqlConnection& sql) { sql.query(text, values, add); });
  co_return found;
}

Task<std::int64_t> AuditLog::number(std::string query, std::vector<Value> values) {
  std::int64_t found = 0;
  co_await connections_.run([&](SqlConnection& sql) {
    sql.query(query, values, [&](const Row& row) { found = row.integer("sequence"); });
  });
  co_return found;
}

Task<std::set<OperationId>> AuditLog::recorded(std::set<OperationId> operations) {
  co_return co_await connections_.run([&](SqlConnection& sql) {
    return ids_from<OperationId>(
        sql, "SELECT operation AS id FROM records WHERE operation IS NOT NULL AND " + sql.among("operation"),
        {stored_list(operations)});
  });
}

Task<std::int64_t> AuditLog::last_sequence() {
  return number("SELECT max(sequence) AS sequence FROM records", {});
}

Task<std::map<TenantId, std::int64_t>> AuditLog::bytes_by_tenant() {
  const auto rows = co_await connections_.select("SELECT * FROM audit_usage", {}, [](const Row& row) {
    return std::pair(TenantId::from(row.text("id")), row.integer("bytes"));
  });
  co_return std::map<TenantId, std::int64_t>(rows.begin(), rows.end());
}

Task<std::optional<std::int64_t>> AuditLog::find_setting(std::string name) {
  co_return first_of(co_await connections_.select("SELECT value FROM audit_settings WHERE id = ?",
                                                  {std::move(name)},
                                                  [](const Row& row) { return row.integer("value"); }));
}

Task<> AuditLog::set_retention(unsigned days) {
  const std::array statements = {
      upsert_statement("audit_settings", {{"id", kDaysSetting}, {"value", std::int64_t{days}}}),
      Statement{"DELETE FROM audit_settings WHERE id = ?", {kNoPeriodSetting}}};
  co_await connections_.run([&](SqlConnection& sql) { sql.together(statements, FlushMode::now); });
}

Task<bool> AuditLog::has_records_without_retention() {
  co_return (co_await find_setting(kNoPeriodSetting)).has_value();
}

Task<> AuditLog::erase_expired() {
  // In this order, so that a period that another replica sets in between cannot shorten anything.
  const std::int64_t kept_through = (co_await find_setting(kNoPeriodSetting)).value_or(0);
  const std::int64_t days = (co_await find_setting(kDaysSetting)).value_or(kDefaultAuditDays);
  // In small batches, so that new records can be written in between.
  const Statement old_records{
      R"(DELETE FROM records WHERE sequence IN (SELECT sequence FROM records WHERE sequence > ? ORDER BY sequence LIMIT 5000)
           AND time < ? RETURNING *, '' AS metadata)",
      {kept_through, stored(now() - std::chrono::days(days))}};
  const auto erase_some = [&](SqlConnection& sql) {
    return erase_counted(sql, old_records,
                         [](const Row& row) { return stored_size(audit_record_from(row)); });
  };
  while (days > 0 && co_await connections_.run(erase_some) > 0) {
  }
  // The search is slow, so it runs before the transaction that blocks new records.
  const auto unused = co_await connections_.select(
      "SELECT id FROM subjects WHERE ended = 1 AND NOT EXISTS (SELECT 1 FROM records WHERE sandbox = "
      "subjects.id)",
      {}, [](const Row& row) { return SandboxId::from(row.text("id")); });
  for (auto first = unused.begin(); first != unused.end();) {
    const auto last = first + std::min<std::ptrdiff_t>(unused.end() - first, 5000);
    const Value ids = stored_list(std::set(std::exchange(first, last), last));
    co_await connections_.run([&](SqlConnection& sql) {
      erase_counted(sql,
                    {"DELETE FROM subjects WHERE " + sql.among("id") +
                         " AND NOT EXISTS (SELECT 1 FROM records WHERE sandbox = subjects.id) RETURNING *",
                     {ids}},
                    [](const Row& row) { return std::ssize(row.text("metadata")); });
    });
  }
}

Task<std::int64_t> AuditLog::exported(std::string destination) {
  return number("SELECT sequence FROM exports WHERE id = ?", {std::move(destination)});
}

Task<> AuditLog::set_exported(std::string destination, std::int64_t sequence) {
  co_await connections_.run(
      [&](SqlConnection& sql) { upsert(sql, "exports", {{"id", destination}, {"sequence", sequence}}); });
}

}  // namespace airlock::store
