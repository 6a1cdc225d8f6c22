// Stored secrets. The server never returns a secret's value.
#pragma once

#include "base/secret.h"
#include "client/api_client.h"

namespace airlock::client {

struct SecretInfo {
  static SecretInfo from(const json::value& document);

  std::string name;
  std::string kind;
  // Starts at 1, and increases with each rotation.
  std::uint64_t version;
  // Empty if the secret is not bound to hosts.
  std::vector<std::string> hosts;
  std::string updated_at;
  // The server's complete description.
  json::value document;
};

// Stores a new secret, or rotates an existing one. With no `hosts` or no `kind`, a rotation keeps the
// secret's own.
Task<SecretInfo> put_secret(ApiClient& api, std::string name, Secret value, std::vector<std::string> hosts,
                            std::string kind = {});
Task<std::vector<SecretInfo>> list_secrets(ApiClient& api);
Task<> delete_secret(ApiClient& api, std::string name);

// `grants` are as under `secrets` in a policy.
Task<> give_secrets(ApiClient& api, std::string sandbox_id, json::array grants);
Task<> take_secrets(ApiClient& api, std::string sandbox_id, std::vector<std::string> names);

}  // namespace airlock::client
