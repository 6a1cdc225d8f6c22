#include "store/audit_file.h"

#include "base/files.h"
#include "store/columns.h"
#include "store/schema.h"

namespace airlock::store {
namespace {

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
  statements.reserve(subjects.size() + records.size());
  for (const AuditSubject& each : subjects) {
    statements.push_back(upsert_statement("subjects", {{"tenant", each.tenant.str()},
                                                       {"id", each.id.str()},
                                                       {"metadata", each.metadata},
                                                       {"ended", stored(each.ended)}}));
  }
  for (const AuditRecord& each : records) {
    statements.push_back(
        {R"(INSERT INTO records (time, tenant, tenant_name, key, key_name, request, sandbox, action, error, details)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?))",
         {stored(each.time), each.tenant.str(), each.tenant_name, stored(each.key), each.key_name,
          each.request, stored(each.sandbox), each.action, each.error, each.details}});
  }
  return statements;
}

AuditFile::AuditFile(std::string location) : connections_(std::move(location), 2, migrate_audit) {}

Task<> AuditFile::append(const std::vector<AuditSubject>& subjects, const std::vector<AuditRecord>& records) {
  co_await connections_.run([&](Sql& sql) {
    std::vector<Statement> statements = statements_to_append(subjects, records);
    // Or a later sequence could show before an earlier one, which a reader would then pass over.
    if (sql.engine() == Engine::postgres)
      statements.insert(statements.begin(), {"SELECT pg_advisory_xact_lock(hashtextextended('audit', 0))"});
    sql.together(statements, Flush::now);
  });
}

Task<std::vector<AuditRecord>> AuditFile::read(AuditQuery query) {
  // A caller can name another tenant's sandbox, so the tenant is part of the join.
  std::string text = R"(SELECT records.*, metadata FROM records
                       LEFT JOIN subjects ON subjects.id = sandbox AND subjects.tenant = records.tenant WHERE sequence > ?)";
  std::vector<Value> values = {query.after};
  const auto require = [&](const char* column, const std::string& value) {
    text += fmt::format(" AND {} = ?", column);
    values.emplace_back(value);
  };
  if (query.tenant) require("records.tenant", query.tenant->str());
  if (query.sandbox) require("sandbox", query.sandbox->str());
  if (query.action) require("action", *query.action);
  text += " ORDER BY sequence LIMIT ?";
  values.emplace_back(query.limit);
  std::vector<AuditRecord> found;
  size_t bytes = 0;
  const auto add = [&](const Row& row) {
    if (bytes > 4 * kMiB) return;
    const AuditRecord& record = found.emplace_back(audit_record_from(row));
    bytes += record.metadata.size() + record.details.size();
  };
  co_await connections_.run([&](Sql& sql) { sql.query(text, values, add); });
  co_return found;
}

Task<std::int64_t> AuditFile::number(std::string query, std::vector<Value> values) {
  std::int64_t found = 0;
  co_await connections_.run(
      [&](Sql& sql) { sql.query(query, values, [&](const Row& row) { found = row.integer("sequence"); }); });
  co_return found;
}

Task<std::int64_t> AuditFile::last_sequence() {
  return number("SELECT max(sequence) AS sequence FROM records", {});
}

Task<> AuditFile::erase_before(Time time) {
  // In small steps, between which new records get their turn.
  const auto erase_some = [&](Sql& sql) {
    return sql.execute(
        "DELETE FROM records WHERE sequence IN (SELECT sequence FROM records ORDER BY sequence LIMIT 5000) "
        "AND time < ?",
        {stored(time)});
  };
  while (co_await connections_.run(erase_some) > 0) {
  }
  co_await connections_.run([&](Sql& sql) {
    sql.execute(
        "DELETE FROM subjects WHERE ended = 1 AND NOT EXISTS (SELECT 1 FROM records WHERE sandbox = "
        "subjects.id)");
  });
}

Task<std::int64_t> AuditFile::exported(std::string destination) {
  return number("SELECT sequence FROM exports WHERE id = ?", {std::move(destination)});
}

Task<> AuditFile::set_exported(std::string destination, std::int64_t sequence) {
  co_await connections_.run(
      [&](Sql& sql) { upsert(sql, "exports", {{"id", destination}, {"sequence", sequence}}); });
}

}  // namespace airlock::store
