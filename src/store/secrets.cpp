// Database: secrets, and the egress logs of sandboxes that have no VM.
#include "store/columns.h"
#include "store/database.h"

namespace airlock::store {
namespace {

namespace json = boost::json;

StoredSecret secret_from(const Row& row) {
  return {.tenant = TenantId::from(row.text("tenant")),
          .id = SecretId::from(row.text("id")),
          .name = row.text("name"),
          .version = row.integer("version"),
          .sealed_value = row.text("sealed_value"),
          .hosts = json::value_to<std::vector<std::string>>(json::parse(row.text("hosts"))),
          .metadata = variables_in(row, "metadata"),
          .created_at = time_in(row, "created_at"),
          .updated_at = time_in(row, "updated_at")};
}

}  // namespace

Task<> Database::put_secret(StoredSecret record) {
  const StoredSecret& s = record;
  co_await connections_.run([&](Sql& sql) {
    upsert(sql, "secrets",
           {{"tenant", s.tenant.str()},
            {"id", s.id.str()},
            {"name", s.name},
            {"version", s.version},
            {"sealed_value", s.sealed_value},
            {"hosts", serialize(json::value_from(s.hosts))},
            {"metadata", stored(s.metadata)},
            {"created_at", stored(s.created_at)},
            {"updated_at", stored(s.updated_at)}});
  });
}

Task<std::vector<StoredSecret>> Database::select_secrets(std::string condition, std::vector<Value> values) {
  return connections_.select("SELECT * FROM secrets WHERE " + std::move(condition), std::move(values),
                             secret_from);
}

Task<std::optional<StoredSecret>> Database::find_secret(TenantId tenant, std::string name_or_id) {
  co_return first_of(
      co_await select_secrets("tenant = ? AND ? IN (name, 'sec_' || id)", {tenant.str(), name_or_id}));
}

Task<std::vector<StoredSecret>> Database::list_secrets(TenantId tenant, std::string after_name,
                                                       std::int64_t limit) {
  co_return co_await select_secrets("tenant = ? AND name > ? ORDER BY name LIMIT ?",
                                    {tenant.str(), after_name, limit});
}

Task<std::vector<SealedValue>> Database::sealed_secrets_of(TenantId tenant) {
  co_return co_await connections_.select(
      "SELECT name, sealed_value FROM secrets WHERE tenant = ?", {tenant.str()}, [&](const Row& row) {
        return SealedValue{SealedValue::Kind::secret, tenant, row.text("name"), row.text("sealed_value")};
      });
}

Task<> Database::erase_secret(TenantId tenant, SecretId id) {
  co_await change("DELETE FROM secrets WHERE tenant = ? AND id = ?", {tenant.str(), id.str()});
}

Task<> Database::put_egress_log(TenantId tenant, SandboxId sandbox, std::string records_json) {
  co_await change(
      "INSERT INTO egress_logs (tenant, sandbox, records) VALUES (?, ?, ?) ON CONFLICT (sandbox) DO UPDATE "
      "SET records = excluded.records",
      {tenant.str(), sandbox.str(), std::move(records_json)});
}

Task<std::string> Database::find_egress_log(TenantId tenant, SandboxId sandbox) {
  co_return co_await connections_.run([&](Sql& sql) {
    std::string records = "[]";
    sql.query("SELECT records FROM egress_logs WHERE tenant = ? AND sandbox = ?",
              {tenant.str(), sandbox.str()}, [&](const Row& row) { records = row.text("records"); });
    return records;
  });
}

}  // namespace airlock::store
