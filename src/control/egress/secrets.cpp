#include "control/egress/secrets.h"

#include "control/egress/resealing.h"
#include "policy/document.h"

namespace airlock::control {
namespace {

using store::StoredSecret;

constexpr size_t kMaxValueBytes = size_t{16} * 1024;
constexpr size_t kMaxHosts = 100;
constexpr std::int64_t kMaxSecrets = 1000;

}  // namespace

Secrets::Secrets(store::Database& database, const Sealer& sealer, Peers& peers, ExternalSecrets& external)
    : database_(database), sealer_(sealer), peers_(peers), external_(external) {}

Task<> Secrets::load() {
  for (const store::Tenant& tenant : co_await database_.tenants.list()) co_await reload(tenant.id);
}

Task<> Secrets::reload(TenantId tenant) {
  const auto lock = co_await reading_.lock();
  Masker::Values values;
  const std::vector<store::SealedValue> sealed = co_await database_.secrets.sealed_values(tenant);
  counts_[tenant] = std::ssize(sealed);
  for (const store::SealedValue& each : sealed) {
    if (const auto fetched = external_values_[tenant].find(each.owner);
        fetched != external_values_[tenant].end())
      values.push_back(fetched->second);
    try {
      values.push_back(sealer_.open(each.sealed, encryption_context_of_secret(tenant, each.owner)));
      std::ranges::move(credentials_within(values.back()), std::back_inserter(values));
    } catch (const Error& error) {
      spdlog::warn("{}", error.what());
    }
  }
  values_[tenant] = std::make_shared<const Masker::Values>(std::move(values));
}

Task<> Secrets::reload_everywhere(TenantId tenant) {
  const auto here = co_await async::attempt(reload(tenant));
  const auto elsewhere = co_await async::attempt(peers_.reload_secrets(tenant));
  if (const auto error = here ? here : elsewhere)
    spdlog::warn("a replica has yet to learn which secrets to mask: {}", error->what());
}

Masker Secrets::masker_for(const TenantId& tenant) const {
  const auto found = values_.find(tenant);
  return Masker(found == values_.end() ? nullptr : found->second);
}

Task<StoredSecret> Secrets::write(StoredSecret record, SecretChange change) {
  if (change.value.empty() || change.value.reveal().size() > kMaxValueBytes) {
    throw Error(ErrorCode::invalid_argument, "a secret's value must be from 1 byte to 16 KiB");
  }
  if (change.hosts) {
    if (change.hosts->size() > kMaxHosts)
      throw Error(ErrorCode::invalid_argument, "a secret can be bound to at most 100 hosts");
    record.hosts.clear();
    for (const std::string& host : *change.hosts)
      record.hosts.push_back(policy::require_credential_host(host));
  }
  record.metadata = change.metadata.value_or(record.metadata);
  record.kind = change.kind.value_or(record.kind);
  if (record.kind == SecretKind::external) external_.require_allowed(record.tenant, change.value);
  record.sealed_value = sealer_.seal(normalize_secret(record.kind, change.value),
                                     encryption_context_of_secret(record.tenant, record.name));
  ++record.version;
  record.updated_at = now();
  co_await database_.secrets.put(record);
  co_await reload_everywhere(record.tenant);
  co_return record;
}

Task<StoredSecret> Secrets::create(TenantId tenant, std::string name, SecretChange content) {
  name = policy::require_secret_name(name);
  const auto lock = co_await changing_.lock();
  if (co_await database_.secrets.find(tenant, name))
    throw Error(ErrorCode::already_exists, "the secret " + in_quotes(name) + " already exists");
  if (counts_[tenant] >= kMaxSecrets)
    throw Error(ErrorCode::over_quota,
                fmt::format("a tenant can have {} secrets; remove one first", kMaxSecrets));
  StoredSecret record{.tenant = tenant, .id = SecretId::random(), .name = name, .created_at = now()};
  if (content.has_random_reference)
    record.random_reference = std::string(policy::kRandomReferencePrefix) + hex(random_bytes(16));
  co_return co_await write(std::move(record), std::move(content));
}

Task<StoredSecret> Secrets::get(TenantId tenant, std::string name_or_id) {
  if (auto found = co_await database_.secrets.find(tenant, lower_case(name_or_id)))
    co_return *std::move(found);
  throw Error(ErrorCode::not_found, "secret " + in_quotes(name_or_id) + " not found");
}

Task<StoredSecret> Secrets::rotate(TenantId tenant, std::string name_or_id, SecretChange change) {
  const auto lock = co_await changing_.lock();
  co_return co_await write(co_await get(tenant, name_or_id), std::move(change));
}

Task<StoredSecret> Secrets::remove(TenantId tenant, std::string name_or_id) {
  const auto lock = co_await changing_.lock();
  StoredSecret record = co_await get(tenant, name_or_id);
  co_await database_.secrets.erase(tenant, record.id);
  external_values_[tenant].erase(record.name);
  co_await reload_everywhere(tenant);
  co_return record;
}

Task<std::vector<StoredSecret>> Secrets::list(TenantId tenant, std::string after_name, std::int64_t limit) {
  return database_.secrets.list(std::move(tenant), std::move(after_name), limit);
}

Task<std::optional<OpenedSecret>> Secrets::open(TenantId tenant, std::string reference) {
  const auto record = co_await database_.secrets.find_by_reference(tenant, reference);
  if (!record) co_return std::nullopt;
  co_return OpenedSecret{
      *record, sealer_.open(record->sealed_value, encryption_context_of_secret(tenant, record->name))};
}

Task<CurrentValue> Secrets::fetch_external(OpenedSecret secret, Renewal renewal) {
  const TenantId& tenant = secret.record.tenant;
  CurrentValue current = co_await external_.current(tenant, secret.value, renewal);
  if (current.value.empty()) co_return current;
  if (std::exchange(external_values_[tenant][secret.record.name], current.value).reveal() !=
      current.value.reveal())
    co_await reload(tenant);
  co_return current;
}

Task<bool> Secrets::replace_value(OpenedSecret secret, Secret value) {
  const StoredSecret& record = secret.record;
  co_return co_await database_.secrets.replace_value(
      record, sealer_.seal(value, encryption_context_of_secret(record.tenant, record.name)));
}

}  // namespace airlock::control
