#include "store/repositories/secret_repository.h"

#include "store/columns.h"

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
          .updated_at = time_in(row, "updated_at"),
          .random_reference = row.text("random_reference"),
          .kind = static_cast<SecretKind>(row.integer("kind"))};
}

}  // namespace

Task<> SecretRepository::put(StoredSecret record) {
  const StoredSecret& s = record;
  co_await connections_.run([&](SqlConnection& sql) {
    upsert(sql, "secrets",
           {{"tenant", s.tenant.str()},
            {"id", s.id.str()},
            {"name", s.name},
            {"version", s.version},
            {"sealed_value", s.sealed_value},
            {"hosts", serialize(json::value_from(s.hosts))},
            {"metadata", stored(s.metadata)},
            {"created_at", stored(s.created_at)},
            {"updated_at", stored(s.updated_at)},
            {"random_reference", s.random_reference},
            {"kind", static_cast<std::int64_t>(s.kind)}});
  });
}

Task<bool> SecretRepository::replace_value(StoredSecret record, std::string sealed_value) {
  co_return co_await connections_.change(
      "UPDATE secrets SET sealed_value = ? WHERE tenant = ? AND id = ? AND sealed_value = ?",
      {std::move(sealed_value), record.tenant.str(), record.id.str(), record.sealed_value}) > 0;
}

Task<std::optional<StoredSecret>> SecretRepository::find(TenantId tenant, std::string name_or_id) {
  co_return first_of(co_await select("tenant = ? AND ? IN (name, 'sec_' || id)", {tenant.str(), name_or_id}));
}

Task<std::optional<StoredSecret>> SecretRepository::find_by_reference(TenantId tenant,
                                                                      std::string reference) {
  co_return first_of(co_await select("tenant = ? AND coalesce(nullif(random_reference, ''), name) = ?",
                                     {tenant.str(), reference}));
}

Task<std::vector<StoredSecret>> SecretRepository::list(TenantId tenant, std::string after_name,
                                                       std::int64_t limit) {
  co_return co_await select("tenant = ? AND name > ? ORDER BY name LIMIT ?",
                            {tenant.str(), after_name, limit});
}

Task<std::vector<SealedValue>> SecretRepository::sealed_values(TenantId tenant) {
  co_return co_await connections_.select(
      "SELECT name, sealed_value FROM secrets WHERE tenant = ?", {tenant.str()}, [&](const Row& row) {
        return SealedValue{SealedValue::Kind::secret, tenant, row.text("name"), row.text("sealed_value")};
      });
}

Task<> SecretRepository::erase(TenantId tenant, SecretId id) {
  co_await change("DELETE FROM secrets WHERE tenant = ? AND id = ?", {tenant.str(), id.str()});
}

Task<std::vector<StoredSecret>> SecretRepository::select(std::string condition, std::vector<Value> values) {
  return connections_.select("SELECT * FROM secrets WHERE " + std::move(condition), std::move(values),
                             secret_from);
}

}  // namespace airlock::store
