#include "gateway/credentials/credentials_used.h"

#include <algorithm>

#include "base/text.h"

namespace airlock::gateway {
namespace {

using policy::SecretPart;

bool may_go_to(const StoredSecret& secret, const policy::Host& host) {
  return secret.hosts.empty() || any_matches(secret.hosts, host);
}

bool gives(const policy::Policy& policy, const std::string& secret, const policy::Host& host) {
  const policy::HeaderRule* rule = policy.header_rule_for(host);
  const auto is_in_header = [&](const auto& header) {
    return std::ranges::count(header.second.secrets, secret) > 0;
  };
  const auto is_granted = [&](const policy::SecretGrant& grant) {
    return grant.secret == secret && any_matches(grant.hosts, host);
  };
  return std::ranges::any_of(policy.grants, is_granted) ||
         (rule != nullptr && std::ranges::any_of(rule->headers, is_in_header));
}

}  // namespace

bool CredentialsUsed::applies(const policy::SecretGrant& grant) const {
  return !grant.placeholder.empty() && any_matches(grant.hosts, host_) &&
         (transport_ == Transport::tls || grant.plain_http);
}

const policy::HeaderRule* CredentialsUsed::header_rule() const {
  const policy::HeaderRule* rule = policy().header_rule_for(host_);
  return rule != nullptr && (transport_ == Transport::tls || rule->plain_http) ? rule : nullptr;
}

const std::string& CredentialsUsed::value_of(const std::string& secret) { return use(secret, secret); }

const std::string& CredentialsUsed::part_of(const std::string& secret, SecretPart part) {
  return use(secret, part_name(part, secret));
}

const std::string& CredentialsUsed::use(const std::string& secret, const std::string& stored_as) {
  const auto refuse = [&](const std::string& why) {
    return Refused(reason::kCredential, "the secret " + in_quotes(secret) + " " + why);
  };
  const auto found = config_.secrets.find(stored_as);
  if (found == config_.secrets.end()) {
    if (has_part(secret, SecretPart::failure))
      throw refuse("has no value at the moment: " +
                   config_.secrets.at(part_name(SecretPart::failure, secret)).value.reveal());
    throw refuse(has_part(secret, SecretPart::aws_key_id) || config_.secrets.contains(secret)
                     ? "is now of another kind"
                     : "no longer exists");
  }
  if (!may_go_to(found->second, host_)) throw refuse("is bound to other hosts");
  const std::string& value = found->second.value.reveal();
  if (std::ranges::any_of(value, [](char c) { return static_cast<unsigned char>(c) < ' '; }))
    throw refuse("has a control character, which no header can hold");
  used_.emplace(secret, stored_as);
  return value;
}

Decision CredentialsUsed::recheck(const GatewayConfig& latest) const {
  for (const auto& [secret, stored_as] : used_) {
    // A rotation may leave an AWS key without a session token, and an outage may leave a secret with no
    // value.
    const std::array names = {stored_as, part_name(SecretPart::aws_key_id, secret),
                              part_name(SecretPart::failure, secret)};
    const auto is_available = [&](const std::string& name) {
      return latest.secrets.contains(name) && may_go_to(latest.secrets.at(name), host_);
    };
    if (std::ranges::none_of(names, is_available) || !gives(latest.rules.sandbox, secret, host_))
      return policy::refusal(reason::kCredential, "the secret " + in_quotes(secret) + " has been taken away");
  }
  return {.handling = InspectionMode::inspect};
}

}  // namespace airlock::gateway
