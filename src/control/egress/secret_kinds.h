// The kinds of stored secret. The value of each kind but `text` and `external` is a JSON object, whose fields
// docs/guides/secrets.md lists. No error quotes a value.
#pragma once

#include "base/secret.h"
#include "json/fields.h"
#include "store/records.h"

namespace airlock::control {

using store::SecretKind;

inline constexpr std::array<std::string_view, 6> kSecretKindNames = {
    "text", "aws", "oauth2", "github_app", "google_service_account", "external"};

inline std::string_view name_of(SecretKind kind) { return kSecretKindNames.at(static_cast<size_t>(kind)); }
// Whether a gateway gets access tokens in place of the value.
inline bool yields_access_tokens(SecretKind kind) {
  return kind == SecretKind::oauth2 || kind == SecretKind::github_app ||
         kind == SecretKind::google_service_account;
}

// Returns the value as it is stored. Throws if it is not valid for the kind.
Secret normalize_secret(SecretKind kind, const Secret& value);
JsonFields fields_of(const Secret& value);

// The parts of a value that are credentials by themselves. Empty unless the value is a JSON object.
std::vector<Secret> credentials_within(const Secret& value);

}  // namespace airlock::control
