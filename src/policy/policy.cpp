#include "policy/policy.h"

#include <algorithm>
#include <set>

namespace airlock::policy {

bool any_matches(const std::vector<HostPattern>& patterns, const Host& host) {
  return std::ranges::any_of(patterns, [&](const HostPattern& pattern) { return pattern.matches(host); });
}

bool Rule::covers(const Destination& destination) const {
  return host.matches(destination.host) && (ports.empty() || std::ranges::count(ports, destination.port) > 0);
}

bool Rule::covers_method(const std::string& method) const {
  return methods.empty() || std::ranges::count(methods, method) > 0;
}

std::string_view name_of(InspectionMode mode) {
  return std::array{"refuse", "inspect", "passthrough", "tcp"}.at(static_cast<size_t>(mode));
}

void Policy::drop_lapsed_rules(Time now) {
  std::erase_if(allow, [&](const Rule& rule) { return rule.until <= now; });
}

Time Policy::next_lapse() const {
  return allow.empty() ? Time::max() : std::ranges::min_element(allow, {}, &Rule::until)->until;
}

const HeaderRule* Policy::header_rule_for(const Host& host) const {
  const HeaderRule* best = nullptr;
  for (const HeaderRule& rule : header_rules) {
    if (rule.host.matches(host) && (best == nullptr || rule.host.closeness() > best->host.closeness()))
      best = &rule;
  }
  return best;
}

bool Policy::has_credentials_for(const Destination& destination) const {
  return header_rule_for(destination.host) != nullptr ||
         std::ranges::any_of(
             grants, [&](const SecretGrant& grant) { return any_matches(grant.hosts, destination.host); });
}

bool Policy::has_token_endpoint_at(const Destination& destination) const {
  return std::ranges::any_of(grants, [&](const SecretGrant& grant) {
    return grant.token_endpoint && grant.token_endpoint->destination == destination;
  });
}

std::vector<std::string> Policy::secret_names() const {
  std::set<std::string> names;
  for (const SecretGrant& grant : grants) names.insert(grant.secret);
  for (const HeaderRule& rule : header_rules) {
    for (const auto& [name, value] : rule.headers) names.insert(value.secrets.begin(), value.secrets.end());
  }
  std::erase_if(names, [](const std::string& name) { return name.starts_with(kIdentityPrefix); });
  return {names.begin(), names.end()};
}

}  // namespace airlock::policy
