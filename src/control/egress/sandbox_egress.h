// Changing what a sandbox may reach, and reading what it tried to reach.
#pragma once

#include "control/sandbox/registry.h"
#include "policy/edit.h"

namespace airlock::control {

struct EgressPage {
  json::array records;
  // The sandbox is alive, so more records may come.
  bool running;
};

// A change to the parts of a policy that are not its allow list.
struct PolicyPatch {
  std::optional<std::string> default_verdict;
  json::array add_deny;
  json::array remove_deny;
};

class SandboxEgress {
 public:
  SandboxEgress(Services& services, SandboxRegistry& registry) : services_(services), registry_(registry) {}

  [[nodiscard]] std::shared_ptr<const DecryptedPolicy> policy_of(const store::Sandbox& sandbox) const;
  // Without the rules that have lapsed.
  [[nodiscard]] json::object current_document(const store::Sandbox& sandbox) const;
  // The variables of the sandbox's processes, which include the policy's placeholders.
  [[nodiscard]] Variables environment_of(const store::Sandbox& sandbox) const {
    return control::environment_of(sandbox, *policy_of(sandbox));
  }
  // Replaces all of the policy but its placeholders, which are in the guest's environment, and its identity
  // tokens. On return, no flow that the new policy denies is open. `precondition` gets the document that is
  // about to be replaced, and may throw.
  Task<> set_policy(TenantId tenant, SandboxId id, json::object policy,
                    std::function<void(const json::object&)> precondition = {});
  // These three change only what they name, so concurrent changes never lose one another. If one rule is
  // refused, nothing changes.
  Task<> allow(TenantId tenant, SandboxId id, json::array rules,
               std::optional<std::chrono::milliseconds> lifetime);
  Task<> revoke(TenantId tenant, SandboxId id, json::array rules, policy::RuleMatch match);
  Task<> patch(TenantId tenant, SandboxId id, PolicyPatch patch);
  // `grants` are as under `secrets` in a policy. One whose variable has a grant already replaces it, and
  // keeps its placeholder. Only commands that start afterwards have a new variable.
  Task<> give_secrets(TenantId tenant, SandboxId id, json::array grants);
  // Each name is a variable's or a secret's. On return, the requests that were sent with them have been
  // ended.
  Task<> take_secrets(TenantId tenant, SandboxId id, std::vector<std::string> names);

  // Works for any sandbox whose record is still stored.
  Task<EgressPage> egress_log(TenantId tenant, SandboxId id, std::int64_t after_sequence);
  // Also has the evicted records.
  Task<std::vector<node::EgressRecord>> records_after(TenantId tenant, SandboxId id, std::int64_t sequence);

  // On return, the gateway of each sandbox that uses the secret has its new value, or knows that it is gone.
  Task<> refresh_secret(TenantId tenant, std::string name);
  // The same, for only the sandboxes that this server owns.
  Task<> refresh_secret_here(TenantId tenant, std::string name);
  // On return, the tenant's gateways have tokens from its present signing key.
  Task<> refresh_identity_tokens(TenantId tenant) {
    return refresh_secret(std::move(tenant), std::string(policy::kIdentityPrefix));
  }
  // Gives each gateway new identity tokens, long before its old ones expire.
  Task<> keep_renewing_identity_tokens();
  // Gives each gateway its access tokens and external values anew, as they fall due.
  Task<> keep_refreshing_secrets();

 private:
  // Validates the items for that list of a policy, and expands their presets.
  Task<json::array> resolve_rules(const LiveSandbox& live, const char* list, json::array rules);

  Services& services_;
  SandboxRegistry& registry_;
};

}  // namespace airlock::control
