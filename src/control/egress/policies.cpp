#include "control/egress/policies.h"

#include "control/egress/resealing.h"
#include "control/egress/token_requests.h"
#include "crypto/digest.h"
#include "net/tls/openssl.h"
#include "policy/redacted.h"
#include "policy/secret_parts.h"

namespace airlock::control {
namespace {

// Clients validate these prefixes, or choose a header by them. They are public, so a placeholder can keep
// one.
std::string known_prefix_of(const Secret& value) {
  for (const char* prefix :
       {"sk-ant-api03-", "sk-ant-oat01-", "sk-ant-", "sk-proj-", "sk-or-v1-", "sk-",  "sk_live_",
        "sk_test_",      "github_pat_",   "ghp_",    "gho_",     "ghs_",      "ghu_", "glpat-",
        "xoxb-",         "xoxp-",         "hf_",     "npm_",     "pypi-",     "AIza"}) {
    if (value.reveal().starts_with(prefix)) return prefix;
  }
  return "";
}

std::string prefix_for(const OpenedSecret& secret) {
  return secret.record.kind == SecretKind::github_app ? "ghs_" : known_prefix_of(secret.value);
}

void add_aws_key(const OpenedSecret& secret, std::vector<node::EgressSecret>& values) {
  using enum policy::SecretPart;
  const JsonFields key = fields_of(secret.value);
  for (const auto& [part, field] : {std::pair{aws_key_id, "AccessKeyId"},
                                    {aws_secret_key, "SecretAccessKey"},
                                    {aws_session_token, "SessionToken"}}) {
    if (const std::string text = key.text(field).value_or(""); !text.empty())
      values.push_back({part_name(part, secret.record.reference()), Secret(text), secret.record.hosts});
  }
}

void add_current_value(const OpenedSecret& secret, const CurrentValue& current,
                       std::vector<node::EgressSecret>& values) {
  using enum policy::SecretPart;
  const std::string& name = secret.record.reference();
  if (current.value.empty()) {
    values.push_back({part_name(failure, name), Secret(current.failure), secret.record.hosts});
  } else {
    values.push_back({name, current.value, secret.record.hosts});
  }
  if (!current.earlier_value.empty())
    values.push_back({part_name(earlier_token, name), current.earlier_value});
}

void require_kind_fits(const OpenedSecret& secret, bool is_used_as_aws_key) {
  if ((secret.record.kind == SecretKind::aws) == is_used_as_aws_key) return;
  throw Error(ErrorCode::invalid_argument,
              fmt::format("the secret {} {}", in_quotes(secret.record.reference()),
                          is_used_as_aws_key ? "is not of the kind aws, so it has no services or regions"
                                             : "is an AWS key, so it needs an entry under [[secrets]] in a "
                                               "policy file, with its services and regions"));
}

bool may_be_sent_to(const OpenedSecret& secret, const policy::HostPattern& wanted) {
  const auto overlaps = [&](const std::string& host) {
    return policy::require_host_pattern(host).overlaps(wanted);
  };
  return secret.record.hosts.empty() || std::ranges::any_of(secret.record.hosts, overlaps);
}

Error bound_elsewhere(const OpenedSecret& secret) {
  return {ErrorCode::invalid_argument,
          fmt::format("the secret {} is bound to {}, and no rule can send it elsewhere",
                      in_quotes(secret.record.reference()), fmt::join(secret.record.hosts, ", "))};
}

bool is_for(const policy::SecretGrant& grant, std::string_view name) {
  const auto host = policy::parse_host(name);
  return host && any_matches(grant.hosts, *host);
}

std::string git_settings(const policy::Policy& parsed, const std::string& placeholder) {
  std::string settings =
      "'credential.https://github.com.helper'='!f() { echo username=x-access-token; echo password=" +
      placeholder + "; }; f'";
  const auto github = policy::Destination::parse("github.com", 443);
  // git tries without a credential first, which such a rule would refuse.
  const auto requires_it = [&](const policy::Rule& rule) {
    return rule.require_credential && github && rule.covers(*github);
  };
  if (std::ranges::any_of(parsed.allow, requires_it))
    settings += " 'http.https://github.com.proactiveAuth'='basic'";
  return settings;
}

}  // namespace

Task<OpenedSecret> Policies::require_secret(const TenantId& tenant, std::string name) {
  if (auto secret = co_await secrets_.open(tenant, name)) co_return *std::move(secret);
  throw Error(
      ErrorCode::invalid_argument,
      fmt::format("there is no secret {}; `airlock secret set {}` stores one", in_quotes(name), name));
}

Task<> Policies::resolve_grant(const TenantId& tenant, json::object& grant,
                               PlaceholderKind placeholder_kind) {
  OpenedSecret secret =
      co_await require_secret(tenant, policy::require_secret_reference(grant.at("name").as_string()));
  if (grant["hosts"].is_null()) {
    if (secret.record.hosts.empty()) {
      throw Error(ErrorCode::invalid_argument,
                  "the secret " + in_quotes(secret.record.reference()) +
                      " is bound to no host, so say which it is for, as in VARIABLE=NAME@HOST, or bind it "
                      "with `airlock secret set --host`");
    }
    grant["hosts"] = json::value_from(secret.record.hosts);
  }
  if (yields_access_tokens(secret.record.kind))
    grant["token_url"] = token_url_of(secret.record.kind, fields_of(secret.value));
  if (grant["placeholder"].is_null()) {
    if (secret.record.kind == SecretKind::external)
      secret.value = (co_await secrets_.fetch_external(secret, Renewal::if_due)).value;
    const std::string prefix =
        grant["prefix"].is_string() ? std::string(grant["prefix"].get_string()) : prefix_for(secret);
    const std::string unique =
        placeholder_kind == PlaceholderKind::random
            ? random_bytes(16)
            : sha256(serialize(json::array{tenant.str(), secret.record.reference(), grant.at("env")}))
                  .substr(0, 16);
    grant["placeholder"] = prefix + "airlock" + hex(unique);
  }
}

Task<> Policies::check_secrets(const TenantId& tenant, const policy::Policy& parsed) {
  for (const policy::SecretGrant& grant : parsed.grants) {
    const OpenedSecret secret = co_await require_secret(tenant, grant.secret);
    require_kind_fits(secret, grant.aws.has_value());
    // A preset may name more hosts than the secret is bound to. The gateway enforces the binding on each
    // request.
    const auto fits = [&](const policy::HostPattern& host) { return may_be_sent_to(secret, host); };
    if (std::ranges::none_of(grant.hosts, fits)) throw bound_elsewhere(secret);
  }
  for (const policy::HeaderRule& rule : parsed.header_rules) {
    for (const auto& [header, value] : rule.headers) {
      for (const std::string& name : value.secrets) {
        if (name.starts_with(policy::kIdentityPrefix)) continue;
        const OpenedSecret secret = co_await require_secret(tenant, name);
        require_kind_fits(secret, false);
        if (!may_be_sent_to(secret, rule.host)) throw bound_elsewhere(secret);
      }
    }
  }
}

Task<json::object> Policies::resolve(json::object document, node::VmConfig vm_config,
                                     PlaceholderKind placeholder_kind) {
  if (const auto proxy = policy::parse_policy(document).proxy; proxy && proxy->tls) {
    if (!proxy->tls->ca_pem.empty() && tls::parse_certificates(proxy->tls->ca_pem).empty())
      throw Error(ErrorCode::invalid_argument, "the proxy's CA is not a PEM certificate");
  }
  if (serialize(document).find(R"("[redacted]")") != std::string::npos)
    throw Error(ErrorCode::invalid_argument,
                "policy: [redacted] stands for a value that is never shown; give the value again");
  policy::Presets presets = presets_;
  if (presets["packages"].empty() && policy::presets_in(document).contains("packages"))
    presets["packages"] = co_await packages_.rules_for(vm_config);
  policy::expand_presets(document, presets);
  for (json::value& grant : policy::list_at(document, "secrets"))
    co_await resolve_grant(vm_config.tenant, grant.as_object(), placeholder_kind);
  const policy::Policy parsed = policy::parse_policy(document);
  co_await check_secrets(vm_config.tenant, parsed);
  co_await renew_secrets(vm_config.tenant, parsed);
  co_return document;
}

std::string Policies::seal(const json::object& resolved, const SandboxId& sandbox) const {
  return sealer_.seal(Secret(serialize(resolved)), encryption_context_of_policy(sandbox));
}

std::string Policies::seal_without_credentials(const store::Sandbox& sandbox) const {
  try {
    json::object document = policy::redacted(open(sandbox)->document);
    // A secret that has a random reference is left without a valid name.
    json::array& grants = policy::list_at(document, "secrets");
    const auto is_unnamed = [](const json::value& grant) { return grant.at("name") == "[redacted]"; };
    grants.erase(std::ranges::remove_if(grants, is_unnamed).begin(), grants.end());
    return seal(document, sandbox.id);
  } catch (const Error&) {
    return "";
  }
}

void Policies::reseal(store::Sandbox& sandbox) const {
  if (!sealer_.has_decrypt_only_keys() || sandbox.sealed_policy.empty()) return;
  try {
    if (auto fresh = sealer_.reseal(sandbox.sealed_policy, encryption_context_of_policy(sandbox.id)))
      sandbox.sealed_policy = *std::move(fresh);
  } catch (const Error& error) {
    // The sandbox must still be supervised, so that it can be deleted.
    spdlog::warn("{}", error.what());
  }
}

std::shared_ptr<const DecryptedPolicy> Policies::open(const store::Sandbox& sandbox) const {
  const Secret text = sealer_.open(sandbox.sealed_policy, encryption_context_of_policy(sandbox.id));
  return std::make_shared<const DecryptedPolicy>(json::parse(text.reveal()).as_object());
}

Task<node::EgressSpec> Policies::spec_for(const store::Sandbox& sandbox,
                                          std::shared_ptr<const DecryptedPolicy> policy) {
  node::EgressSpec spec{.policy = Secret(serialize(policy->document)),
                        .tenant = sandbox.tenant,
                        .sandbox = sandbox.id,
                        .creator = sandbox.created_by};
  const Time refresh_at = co_await add_values_of(sandbox.tenant, policy->parsed, Renewal::skip, spec.secrets);
  if (refresh_at != Time::max()) refresh_at_.insert_or_assign(sandbox.id, refresh_at);
  std::ranges::move(co_await identity_.tokens_for(sandbox, policy->parsed.identity_tokens),
                    std::back_inserter(spec.secrets));
  co_return spec;
}

Task<std::vector<node::EgressSecret>> Policies::secrets_of(const TenantId& tenant,
                                                           const policy::Policy& parsed) {
  std::vector<node::EgressSecret> values;
  co_await add_values_of(tenant, parsed, Renewal::if_due, values);
  co_return values;
}

Task<> Policies::renew_secrets(const TenantId& tenant, const policy::Policy& parsed) {
  co_await secrets_of(tenant, parsed);
}

Task<Time> Policies::add_values_of(const TenantId& tenant, const policy::Policy& parsed, Renewal renewal,
                                   std::vector<node::EgressSecret>& values) {
  Time refresh_at = Time::max();
  for (const std::string& name : parsed.secret_names()) {
    const auto secret = co_await secrets_.open(tenant, name);
    if (!secret) continue;
    if (secret->record.kind == SecretKind::text)
      values.push_back({name, secret->value, secret->record.hosts});
    if (secret->record.kind == SecretKind::aws) add_aws_key(*secret, values);
    std::optional<CurrentValue> current;
    if (secret->record.kind == SecretKind::external)
      current = co_await secrets_.fetch_external(*secret, renewal);
    if (yields_access_tokens(secret->record.kind))
      current = co_await access_tokens_.current(tenant, name, renewal);
    if (!current) continue;
    add_current_value(*secret, *current, values);
    refresh_at = std::min(refresh_at, current->refresh_at);
  }
  co_return refresh_at;
}

std::vector<SandboxId> Policies::take_due_for_refresh() {
  std::vector<SandboxId> due;
  std::erase_if(refresh_at_, [&, time = now()](const auto& each) {
    if (each.second <= time) due.push_back(each.first);
    return each.second <= time;
  });
  return due;
}

Variables DecryptedPolicy::environment() const {
  Variables env;
  for (const policy::SecretGrant& grant : parsed.grants) {
    env[grant.variable] = grant.placeholder;
    if (grant.aws) {
      env.try_emplace("AWS_SECRET_ACCESS_KEY", "a-dummy-key-that-only-the-gateway-accepts");
      if (const std::string& region = grant.aws->regions.front(); region != "*")
        env.insert({{"AWS_REGION", region}, {"AWS_DEFAULT_REGION", region}});
    }
    if (is_for(grant, "api.github.com")) env.try_emplace("GH_TOKEN", grant.placeholder);
    if (!is_for(grant, "github.com")) continue;
    // This is how `git -c` passes settings on. GIT_CONFIG_COUNT is left for the user.
    env.try_emplace("GIT_CONFIG_PARAMETERS", git_settings(parsed, grant.placeholder));
  }
  return env;
}

}  // namespace airlock::control
