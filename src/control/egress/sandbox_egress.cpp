#include "control/egress/sandbox_egress.h"

#include "node/egress/egress_json.h"
#include "policy/document.h"

namespace airlock::control {

using store::Sandbox;

namespace {

// `edit` gets the policy as it is when this operation runs, so that concurrent changes do not overwrite each
// other.
Task<> edit_policy(Policies& policies, std::shared_ptr<LiveSandbox> live,
                   std::function<void(json::object&)> edit) {
  const auto error = co_await async::attempt(live->change(kSetEgress, [&](Sandbox& draft) {
    json::object policy = live->policy_in(draft)->document;
    policy::remove_lapsed_rules(policy, now());
    edit(policy);
    policy::parse_policy(policy);
    draft.sealed_policy = policies.seal(policy, draft.id);
    return live->apply_policy(draft);
  }));
  if (!error) co_return;
  // The gateway may have applied a policy that was not stored.
  co_await live->wait_until_idle();
  co_await async::attempt(live->apply_policy(Sandbox(live->record())));
  error->rethrow();
}

Error nothing_to_revoke(const json::object& document, const json::value& rule, const json::array& expanded) {
  const std::string why = expanded.size() == 1 ? policy::why_still_allowed(document, expanded.front()) : "";
  return {ErrorCode::conflict, fmt::format("the policy has no allow rule for {}, so nothing was revoked{}{}",
                                           policy::text_of_rule(rule), why.empty() ? "" : "; ", why)};
}

bool uses_secret(const policy::Policy& parsed, const std::string& name) {
  return name == policy::kIdentityPrefix ? !parsed.identity_tokens.empty()
                                         : std::ranges::count(parsed.secret_names(), name) > 0;
}

// A sandbox that is busy with a long operation delays only its own tokens.
Task<> renew_identity_tokens(std::shared_ptr<LiveSandbox> live, std::int64_t period) {
  while (const auto error = co_await async::attempt(
             live->between_operations([&] { return live->apply_policy(live->record()); }))) {
    spdlog::warn("cannot renew the identity tokens of sandbox {}: {}", live->record().id.str(),
                 error->what());
    co_await async::sleep(30s);
    if (WorkloadIdentity::current_period() != period) co_return;
  }
}

Task<> refresh_secrets(const SandboxRegistry& registry, Policies& policies,
                       std::shared_ptr<LiveSandbox> live) {
  const auto refresh = [&]() -> Task<> {
    const Sandbox record = live->record();
    if (record.ended() || (!record.vm && !live->busy())) co_return;
    const auto policy = live->policy_in(record);
    co_await policies.renew_secrets(record.tenant, policy->parsed);
    co_await live->between_operations([&] { return live->apply_policy(live->record()); });
  };
  while (const auto error = co_await async::attempt(refresh())) {
    spdlog::warn("cannot refresh the secrets of sandbox {}: {}", live->record().id.str(), error->what());
    co_await async::sleep(10s);
    if (registry.live(live->record().id) != live) co_return;
  }
}

}  // namespace

std::shared_ptr<const DecryptedPolicy> SandboxEgress::policy_of(const Sandbox& sandbox) const {
  const auto live = registry_.live(sandbox.id);
  return live ? live->policy_in(sandbox) : services_.policies.open(sandbox);
}

json::object SandboxEgress::current_document(const Sandbox& sandbox) const {
  if (sandbox.sealed_policy.empty()) return {};
  json::object document = policy_of(sandbox)->document;
  policy::remove_lapsed_rules(document, now());
  return document;
}

Task<> SandboxEgress::set_policy(TenantId tenant, SandboxId id, json::object policy,
                                 std::function<void(const json::object&)> precondition) {
  if (policy.contains("secrets")) {
    throw Error(ErrorCode::invalid_argument,
                "policy: secrets: a new policy keeps the placeholders; use policy:give and policy:take to "
                "change them");
  }
  const auto live = co_await registry_.find(tenant, id);
  const auto before = live->policy_in(live->record());
  const json::value* tokens = before->document.if_contains("identity_tokens");
  if (policy.contains("identity_tokens") && (tokens == nullptr || policy.at("identity_tokens") != *tokens))
    throw Error(ErrorCode::invalid_argument,
                "policy: identity_tokens: they are given at create, and stay as they are");
  if (tokens != nullptr) policy["identity_tokens"] = *tokens;
  json::object resolved =
      co_await services_.policies.resolve(std::move(policy), vm_config_of(live->record()));
  co_await edit_policy(services_.policies, live, [&](json::object& present) {
    if (precondition) precondition(present);
    resolved["secrets"] = present.at("secrets");
    present = resolved;
  });
}

Task<json::array> SandboxEgress::resolve_rules(const LiveSandbox& live, const char* list, json::array rules) {
  json::object document;
  document[list] = std::move(rules);
  document = co_await services_.policies.resolve(std::move(document), vm_config_of(live.record()));
  co_return policy::list_at(document, list);
}

Task<> SandboxEgress::allow(TenantId tenant, SandboxId id, json::array rules,
                            std::optional<std::chrono::milliseconds> lifetime) {
  const auto live = co_await registry_.find(tenant, id);
  const json::array resolved = co_await resolve_rules(*live, "allow", std::move(rules));
  co_await edit_policy(services_.policies, live, [&](json::object& present) {
    policy::add_allow_rules(present, resolved, lifetime ? std::optional(now() + *lifetime) : std::nullopt);
  });
}

Task<> SandboxEgress::revoke(TenantId tenant, SandboxId id, json::array rules, policy::RuleMatch match) {
  const auto live = co_await registry_.find(tenant, id);
  std::vector<json::array> expanded;
  for (const json::value& rule : rules)
    expanded.push_back(co_await resolve_rules(*live, "allow", json::array(1, rule)));
  co_await edit_policy(services_.policies, live, [&](json::object& present) {
    // Two of the rules may name the same one, so each is looked for in the policy as it was.
    const json::object before = present;
    for (size_t i = 0; i < rules.size(); ++i) {
      json::object trial = before;
      size_t removed = 0;
      for (const json::value& rule : expanded[i]) {
        removed += policy::remove_rules(trial, "allow", rule, match);
        policy::remove_rules(present, "allow", rule, match);
      }
      if (removed == 0) throw nothing_to_revoke(before, rules[i], expanded[i]);
    }
  });
}

Task<> SandboxEgress::patch(TenantId tenant, SandboxId id, PolicyPatch patch) {
  const auto live = co_await registry_.find(tenant, id);
  const json::array added = co_await resolve_rules(*live, "deny", std::move(patch.add_deny));
  const json::array removed = co_await resolve_rules(*live, "deny", std::move(patch.remove_deny));
  co_await edit_policy(services_.policies, live, [&](json::object& present) {
    if (patch.default_verdict) present["default"] = *patch.default_verdict;
    for (const json::value& rule : removed) {
      if (policy::remove_rules(present, "deny", rule, policy::RuleMatch::exact) == 0)
        throw Error(ErrorCode::conflict, "the policy has no deny rule " + policy::text_of_rule(rule));
    }
    policy::add_deny_rules(present, added);
  });
}

Task<> SandboxEgress::give_secrets(TenantId tenant, SandboxId id, json::array grants) {
  const auto live = co_await registry_.find(tenant, id);
  const json::array resolved = co_await resolve_rules(*live, "secrets", std::move(grants));
  for (const json::value& grant : resolved) {
    if (const std::string variable(grant.at("env").as_string()); live->record().env.contains(variable))
      throw Error(ErrorCode::conflict, "the sandbox was created with a value for " + in_quotes(variable));
  }
  co_await edit_policy(services_.policies, live,
                       [&](json::object& present) { policy::add_grants(present, resolved); });
}

Task<> SandboxEgress::take_secrets(TenantId tenant, SandboxId id, std::vector<std::string> names) {
  co_await edit_policy(services_.policies, co_await registry_.find(tenant, id), [&](json::object& present) {
    for (const std::string& name : names) policy::remove_secret(present, name);
  });
}

Task<std::vector<node::EgressRecord>> SandboxEgress::records_after(TenantId tenant, SandboxId id,
                                                                   std::int64_t sequence) {
  co_await registry_.inspect(tenant, id);
  // The log moves from the node to the database when the sandbox loses its VM.
  if (const auto live = registry_.live(id)) {
    co_await live->wait_until_stable();
    if (live->record().vm) co_return co_await live->node().egress_log(id, sequence);
  }
  auto records =
      node::egress_records_from(json::parse(co_await services_.database.egress_logs.find(tenant, id)));
  std::erase_if(records, [&](const node::EgressRecord& each) { return each.sequence <= sequence; });
  co_return records;
}

Task<EgressPage> SandboxEgress::egress_log(TenantId tenant, SandboxId id, std::int64_t after_sequence) {
  // If the sandbox ends meanwhile, the client must ask once more for its last records.
  const bool was_alive = registry_.alive(id) != nullptr;
  auto records = co_await records_after(tenant, id, after_sequence);
  std::erase_if(records, [](const node::EgressRecord& each) { return each.is_evicted; });
  co_return EgressPage{to_json(records), was_alive || registry_.alive(id) != nullptr};
}

Task<> SandboxEgress::refresh_secret(TenantId tenant, std::string name) {
  const auto here = co_await async::attempt(refresh_secret_here(tenant, name));
  const auto elsewhere = co_await async::attempt(services_.peers.refresh_secret(tenant, name));
  if (const auto failure = here ? here : elsewhere)
    throw Error(failure->code(),
                std::string("the secret is changed, but not for every running sandbox: ") + failure->what());
}

Task<> SandboxEgress::refresh_secret_here(TenantId tenant, std::string name) {
  std::optional<Error> failure;
  for (const auto& [id, live] : std::map(registry_.all())) {
    const Sandbox& record = live->record();
    if (record.tenant != tenant) continue;
    // A policy change or a wake that is in progress may be adding this secret with its old value.
    if (record.state != State::creating) co_await live->wait_until_idle();
    if (record.state == State::suspended || record.sealed_policy.empty() ||
        !uses_secret(live->policy_in(record)->parsed, name))
      continue;
    co_await services_.policies.renew_secrets(tenant, policy::Policy{.grants = {{.secret = name}}});
    const auto error =
        co_await async::attempt(live->change(kSetEgress, std::bind_front(&LiveSandbox::apply_policy, live)));
    if (error && record.vm) failure = error;
  }
  if (failure) failure->rethrow();
}

Task<> SandboxEgress::keep_refreshing_secrets() {
  for (;; co_await async::sleep(1s)) {
    for (const SandboxId& id : services_.policies.take_due_for_refresh()) {
      if (const auto live = registry_.live(id))
        services_.tasks.spawn("refreshing secrets", refresh_secrets(registry_, services_.policies, live));
    }
  }
}

Task<> SandboxEgress::keep_renewing_identity_tokens() {
  for (std::int64_t period = WorkloadIdentity::current_period();; co_await async::sleep(15s)) {
    if (std::exchange(period, WorkloadIdentity::current_period()) == WorkloadIdentity::current_period())
      continue;
    for (const auto& [id, live] : registry_.all()) {
      try {
        if (live->record().vm && !live->policy_in(live->record())->parsed.identity_tokens.empty())
          services_.tasks.spawn("renewing identity tokens", renew_identity_tokens(live, period));
      } catch (const Error& error) {
        spdlog::warn("cannot read the policy of sandbox {}: {}", id.str(), error.what());
      }
    }
  }
}

}  // namespace airlock::control
