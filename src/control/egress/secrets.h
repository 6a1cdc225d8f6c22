// Tenants' secrets. They are encrypted at rest, and a value is only ever given to a gateway.
#pragma once

#include "async/condition.h"
#include "control/egress/external_secrets.h"
#include "control/egress/secret_kinds.h"
#include "control/events/masker.h"
#include "control/fleet/peers.h"
#include "crypto/seal.h"
#include "node/node.h"
#include "store/database.h"

namespace airlock::control {

// A field that is left unset keeps its old value.
struct SecretChange {
  Secret value;
  std::optional<std::vector<std::string>> hosts;
  std::optional<Variables> metadata;
  // Only for a new secret. See StoredSecret::random_reference.
  bool has_random_reference = false;
  std::optional<SecretKind> kind;
};

struct OpenedSecret {
  store::StoredSecret record;
  Secret value;
};

class Secrets {
 public:
  Secrets(store::Database& database, const Sealer& sealer, Peers& peers, ExternalSecrets& external);

  // Reads every tenant's values, for masker_for().
  Task<> load();
  Task<> reload(TenantId tenant);
  [[nodiscard]] Masker masker_for(const TenantId& tenant) const;

  Task<store::StoredSecret> create(TenantId tenant, std::string name, SecretChange content);
  // These three throw ErrorCode::not_found if there is no such secret.
  Task<store::StoredSecret> get(TenantId tenant, std::string name_or_id);
  Task<store::StoredSecret> rotate(TenantId tenant, std::string name_or_id, SecretChange change);
  Task<store::StoredSecret> remove(TenantId tenant, std::string name_or_id);
  Task<std::vector<store::StoredSecret>> list(TenantId tenant, std::string after_name, std::int64_t limit);

  Task<std::optional<OpenedSecret>> open(TenantId tenant, std::string reference);
  // For a secret of the kind `external`. The value is masked in the audit log from then on.
  Task<CurrentValue> fetch_external(OpenedSecret secret, Renewal renewal);
  // For what the server itself keeps in a value. This is no rotation. Returns false if the secret has changed
  // since it was opened.
  Task<bool> replace_value(OpenedSecret secret, Secret value);
  Task<> reload_everywhere(TenantId tenant);

 private:
  Task<store::StoredSecret> write(store::StoredSecret record, SecretChange change);

  store::Database& database_;
  const Sealer& sealer_;
  Peers& peers_;
  ExternalSecrets& external_;
  // By the secret's name.
  std::map<TenantId, std::map<std::string, Secret>> external_values_;
  std::map<TenantId, std::shared_ptr<const Masker::Values>> values_;
  std::map<TenantId, std::int64_t> counts_;
  async::Mutex reading_;
  async::Mutex changing_;
};

}  // namespace airlock::control
