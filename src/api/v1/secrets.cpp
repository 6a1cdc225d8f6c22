// The routes for secrets. No reply contains a value.
#include "api/v1/handlers.h"
#include "api/v1/paging.h"

namespace airlock::api::v1 {
namespace {

json::object describe_secret(const store::StoredSecret& secret) {
  return {{"name", secret.name},
          {"kind", control::name_of(secret.kind)},
          {"version", secret.version},
          {"hosts", json::value_from(secret.hosts)},
          {"metadata", json::value_from(secret.metadata)},
          {"created_at", format_rfc3339(secret.created_at)},
          {"updated_at", format_rfc3339(secret.updated_at)}};
}

}  // namespace

Task<json::value> list_secrets(Call& call) {
  Pager pager(call);
  for (const store::StoredSecret& secret :
       co_await call.control.secrets.list(call.tenant(), pager.after(), pager.rows_to_fetch()))
    pager.add(secret.name, describe_secret(secret));
  co_return pager.page();
}

Task<json::value> get_secret(Call& call) {
  co_return describe_secret(co_await call.control.secrets.get(call.tenant(), call.captures.at(0)));
}

Task<json::value> put_secret(Call& call) {
  control::SecretChange change{.value = Secret(call.body.required_text("value"))};
  if (call.body.find("kind") != nullptr) {
    change.kind = static_cast<store::SecretKind>(
        choice_in(call.body, "kind", {control::kSecretKindNames.begin(), control::kSecretKindNames.end()}));
  }
  if (call.body.find("hosts") != nullptr) change.hosts = call.body.texts("hosts");
  if (call.body.find("metadata") != nullptr) change.metadata = call.body.variables("metadata");
  const store::StoredSecret secret =
      co_await call.control.secret_operations.create_or_rotate(call.tenant(), call.captures.at(0), change);
  co_return describe_secret(secret);
}

Task<json::value> delete_secret(Call& call) {
  co_await call.control.secret_operations.remove(call.tenant(), call.captures.at(0));
  co_return done();
}

}  // namespace airlock::api::v1
