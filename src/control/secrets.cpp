#include "control/secrets.h"

#include "control/sealed.h"
#include "policy/document.h"

namespace airlock::control {
namespace {

using store::StoredSecret;

constexpr size_t kMaxValueBytes = size_t{16} * 1024;
constexpr size_t kMaxHosts = 100;

}  // namespace

Task<StoredSecret> Secrets::write(StoredSecret record, SecretChange change) {
  if (change.value.empty() || change.value.reveal().size() > kMaxValueBytes) {
    throw Error(Fault::invalid_argument, "a secret's value must be from 1 byte to 16 KiB");
  }
  if (change.hosts) {
    if (change.hosts->size() > kMaxHosts)
      throw Error(Fault::invalid_argument, "a secret can be bound to at most 100 hosts");
    record.hosts.clear();
    for (const std::string& host : *change.hosts)
      record.hosts.push_back(policy::require_credential_host(host));
  }
  record.metadata = change.metadata.value_or(record.metadata);
  record.sealed_value = sealer_.seal(change.value, seal_name_of_secret(record.tenant, record.name));
  ++record.version;
  record.updated_at = now();
  co_await database_.put_secret(record);
  co_return record;
}

Task<StoredSecret> Secrets::create(TenantId tenant, std::string name, SecretChange content) {
  name = policy::require_secret_name(name);
  const auto turn = co_await changing_.lock();
  if (co_await database_.find_secret(tenant, name))
    throw Error(Fault::already_exists, "the secret " + in_quotes(name) + " already exists");
  co_return co_await write({.tenant = tenant, .id = SecretId::random(), .name = name, .created_at = now()},
                           std::move(content));
}

Task<StoredSecret> Secrets::get(TenantId tenant, std::string name_or_id) {
  if (auto found = co_await database_.find_secret(tenant, lower_case(name_or_id)))
    co_return *std::move(found);
  throw Error(Fault::not_found, "secret " + in_quotes(name_or_id) + " not found");
}

Task<StoredSecret> Secrets::rotate(TenantId tenant, std::string name_or_id, SecretChange change) {
  const auto turn = co_await changing_.lock();
  co_return co_await write(co_await get(tenant, name_or_id), std::move(change));
}

Task<StoredSecret> Secrets::remove(TenantId tenant, std::string name_or_id) {
  const auto turn = co_await changing_.lock();
  StoredSecret record = co_await get(tenant, name_or_id);
  co_await database_.erase_secret(tenant, record.id);
  co_return record;
}

Task<std::vector<StoredSecret>> Secrets::list(TenantId tenant, std::string after_name, std::int64_t limit) {
  return database_.list_secrets(std::move(tenant), std::move(after_name), limit);
}

Task<std::optional<node::EgressSecret>> Secrets::open(TenantId tenant, std::string name) {
  const auto record = co_await database_.find_secret(tenant, name);
  if (!record) co_return std::nullopt;
  co_return node::EgressSecret{
      record->name, sealer_.open(record->sealed_value, seal_name_of_secret(record->tenant, record->name)),
      record->hosts};
}

}  // namespace airlock::control
