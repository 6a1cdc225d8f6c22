// Turns a policy as a client wrote it into one that a gateway can enforce. A policy can hold credentials, in
// a header rule or for a proxy, so it is stored encrypted.
#pragma once

#include "control/egress/access_tokens.h"
#include "control/egress/package_sources.h"
#include "control/egress/workload_identity.h"
#include "policy/document.h"
#include "policy/presets.h"

namespace airlock::control {

namespace json = boost::json;

// A sandbox's policy after decryption.
struct DecryptedPolicy {
  explicit DecryptedPolicy(json::object its_document)
      : document(std::move(its_document)), parsed(policy::parse_policy(document)) {}

  // The placeholders of the policy's secrets, and the variables that make git and gh use a placeholder for
  // GitHub.
  [[nodiscard]] Variables environment() const;

  json::object document;
  policy::Policy parsed;
};

// A build's placeholders are stable, because a cached step may have written one to a file.
enum class PlaceholderKind : bool { random, stable };

class Policies {
 public:
  Policies(Secrets& secrets, OutboundHttp& outbound, WorkloadIdentity& identity, const Sealer& sealer,
           PackageSources& packages, policy::Presets presets)
      : secrets_(secrets),
        access_tokens_(secrets, outbound),
        identity_(identity),
        sealer_(sealer),
        packages_(packages),
        presets_(std::move(presets)) {}

  // Validates the policy, expands its presets, and gives each secret a placeholder.
  Task<json::object> resolve(json::object document, node::VmConfig vm_config,
                             PlaceholderKind placeholder_kind = PlaceholderKind::random);

  // The rules of `packages` are missing, unless the operator has set them. They depend on the template.
  [[nodiscard]] const policy::Presets& presets() const { return presets_; }

  [[nodiscard]] std::string seal(const json::object& resolved, const SandboxId& sandbox) const;
  // What an ended sandbox keeps of its policy, so that a learned policy has its deny rules and modes. Empty
  // if the policy cannot be opened, since the sandbox must end all the same.
  [[nodiscard]] std::string seal_without_credentials(const store::Sandbox& sandbox) const;
  // While the storage key is being replaced, encrypts the record's policy with the key that encrypts now. A
  // record in memory would otherwise bring the old key's ciphertext back at its next save.
  void reseal(store::Sandbox& sandbox) const;
  [[nodiscard]] std::shared_ptr<const DecryptedPolicy> open(const store::Sandbox& sandbox) const;

  // Adds the current values of the secrets and identity tokens. A deleted secret is left out, and the gateway
  // refuses requests that need it. This renews nothing, so a token endpoint that hangs cannot delay a revoke.
  Task<node::EgressSpec> spec_for(const store::Sandbox& sandbox,
                                  std::shared_ptr<const DecryptedPolicy> policy);
  Task<std::vector<node::EgressSecret>> secrets_of(const TenantId& tenant, const policy::Policy& parsed);
  // Renews the access tokens and the external values that are due.
  Task<> renew_secrets(const TenantId& tenant, const policy::Policy& parsed);
  // The sandboxes whose latest spec has an access token, or an external value, that is now due. Each is
  // returned once.
  std::vector<SandboxId> take_due_for_refresh();

 private:
  // Returns when the values must be fetched again.
  Task<Time> add_values_of(const TenantId& tenant, const policy::Policy& parsed, Renewal renewal,
                           std::vector<node::EgressSecret>& values);
  Task<> resolve_grant(const TenantId& tenant, json::object& grant, PlaceholderKind placeholder_kind);
  Task<> check_secrets(const TenantId& tenant, const policy::Policy& parsed);
  Task<OpenedSecret> require_secret(const TenantId& tenant, std::string name);

  Secrets& secrets_;
  AccessTokens access_tokens_;
  WorkloadIdentity& identity_;
  const Sealer& sealer_;
  PackageSources& packages_;
  policy::Presets presets_;
  std::map<SandboxId, Time> refresh_at_;
};

}  // namespace airlock::control
