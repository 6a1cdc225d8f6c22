#include "policy/decide.h"

#include <algorithm>
#include <functional>

#include "base/text.h"
#include "policy/paths.h"

namespace airlock::policy {
namespace {

using RulePredicate = std::function<bool(const Rule&)>;

const Rule* first(const std::vector<Rule>& rules, const RulePredicate& test) {
  const auto found = std::ranges::find_if(rules, test);
  return found == rules.end() ? nullptr : &*found;
}

bool any_rule(const Rules& all, const RulePredicate& test) {
  return std::ranges::any_of(
      std::array{&all.sandbox.allow, &all.sandbox.deny, &all.ceiling.allow, &all.ceiling.deny},
      [&](const auto* rules) { return first(*rules, test) != nullptr; });
}

Decision apply_rules(const Policy& policy, const RulePredicate& allows, const RulePredicate& denies) {
  const Rule* allow = first(policy.allow, allows);
  const Rule* deny = first(policy.deny, denies);
  if (deny != nullptr && (allow == nullptr || !policy.allow_wins)) {
    return refusal(reason::kDenied, "the rule " + in_quotes(deny->text) + " denies it");
  }
  if (allow == nullptr && !policy.allow_by_default) return refusal(reason::kNotAllowed, "no rule allows it");
  if (allow == nullptr) return {.handling = InspectionMode::tcp, .why = "allowed by default"};

  // A rule that opts out of inspection takes precedence over a wider rule that does not.
  Decision decision{.why = "the rule " + in_quotes(allow->text) + " allows it"};
  for (const Rule& rule : policy.allow) {
    if (!allows(rule)) continue;
    decision.handling = std::max(decision.handling, rule.handling);
    decision.require_credential = decision.require_credential || rule.require_credential;
  }
  return decision;
}

Decision limit_to_ceiling(const Decision& ceiling, Decision own) {
  // Where a rule is missing and could not help, the ceiling is the more useful reason.
  if (!own.allowed() && (ceiling.allowed() || own.reason != reason::kNotAllowed)) return own;
  if (!ceiling.allowed()) return refusal(reason::kCeiling, "under the operator's ceiling, " + ceiling.why);
  own.handling = std::min(own.handling, ceiling.handling);
  own.require_credential = own.require_credential || ceiling.require_credential;
  return own;
}

Decision name_decision(const Policy& policy, const Host& host) {
  return apply_rules(
      policy, [&](const Rule& rule) { return rule.host.matches(host); },
      [&](const Rule& rule) {
        return rule.host.matches(host) && rule.ports.empty() && !rule.depends_on_request();
      });
}

// On a web port, traffic that an open policy allows is still inspected in two cases: a credential may have to
// be added, or an address could be used in place of a denied name.
bool needs_inspection(const Policy& policy, const Destination& destination) {
  if (!is_web_port(destination.port)) return false;
  return policy.has_credentials_for(destination) || policy.has_token_endpoint_at(destination) ||
         (policy.allow_by_default &&
          first(policy.deny, [](const Rule& rule) { return !rule.host.names_addresses(); }) != nullptr);
}

Decision flow_decision(const Policy& policy, const Destination& destination) {
  const RulePredicate covers = [&](const Rule& rule) { return rule.covers(destination); };
  Decision decision = apply_rules(
      policy, covers, [&](const Rule& rule) { return covers(rule) && !rule.depends_on_request(); });
  if (!decision.allowed()) return decision;
  const bool opted_out =
      first(policy.allow, [&](const Rule& rule) { return covers(rule) && !rule.host.names_addresses(); }) !=
          nullptr &&
      decision.handling != InspectionMode::inspect;
  const bool some_requests_denied = first(policy.deny, [&](const Rule& rule) {
                                      return covers(rule) && rule.depends_on_request();
                                    }) != nullptr;
  if (decision.require_credential || some_requests_denied ||
      (!opted_out && needs_inspection(policy, destination))) {
    decision.handling = InspectionMode::inspect;
  }
  return decision;
}

Decision request_decision(const Policy& policy, const Destination& destination, const std::string& method,
                          const std::string& path) {
  std::vector<std::string> prefixes;
  for (const auto* rules : {&policy.allow, &policy.deny}) {
    for (const Rule& rule : *rules) {
      if (rule.covers(destination)) prefixes.insert(prefixes.end(), rule.paths.begin(), rule.paths.end());
    }
  }
  std::optional<Decision> agreed;
  for (const std::vector<bool>& under : match_every_reading(path, prefixes)) {
    const auto path_fits = [&](const std::string& prefix) {
      return under[static_cast<size_t>(std::ranges::find(prefixes, prefix) - prefixes.begin())];
    };
    const RulePredicate matches = [&](const Rule& rule) {
      return rule.covers(destination) && rule.covers_method(method) &&
             (rule.paths.empty() || std::ranges::any_of(rule.paths, path_fits));
    };
    const Decision decision = apply_rules(policy, matches, matches);
    if (agreed && (agreed->allowed() != decision.allowed() ||
                   agreed->require_credential != decision.require_credential)) {
      return refusal(reason::kAmbiguousPath, "its path can be read in ways that fall under different rules");
    }
    agreed = decision;
  }
  return agreed.value_or(Decision{});
}

// A rule on addresses can deny a name's address, but can never be what allows the name.
Decision address_decision(const Policy& policy, const Destination& destination, const Address& address) {
  const Destination dialed{address, destination.port};
  const Policy open_but_for_denials{
      .allow_by_default = true, .allow_wins = policy.allow_wins, .allow = policy.allow, .deny = policy.deny};
  return apply_rules(
      open_but_for_denials, [&](const Rule& rule) { return rule.covers(destination) || rule.covers(dialed); },
      [&](const Rule& rule) { return rule.covers(dialed) && !rule.depends_on_request(); });
}

}  // namespace

Decision Rules::decide_name(const Host& host) const {
  return limit_to_ceiling(name_decision(ceiling, host), name_decision(sandbox, host));
}

Decision Rules::decide_flow(const Destination& destination) const {
  return limit_to_ceiling(flow_decision(ceiling, destination), flow_decision(sandbox, destination));
}

Decision Rules::decide_request(const Destination& destination, const std::string& method,
                               const std::string& path) const {
  return limit_to_ceiling(request_decision(ceiling, destination, method, path),
                          request_decision(sandbox, destination, method, path));
}

Decision Rules::decide(const Traffic& traffic) const {
  const Destination& destination = traffic.destination;
  if (traffic.protocol == Traffic::Protocol::dns) return decide_name(destination.host);
  Decision decision = traffic.is_request() ? decide_request(destination, traffic.method, traffic.path)
                                           : decide_flow(destination);
  const auto address = address_without_lookup(destination.host);
  if (!address || (!decision.allowed() && decision.reason != reason::kNotAllowed)) return decision;
  const Decision for_address = decide_address(destination, *address, {});
  return for_address.allowed() ? decision : for_address;
}

bool Rules::would_ask(const Traffic& traffic) const {
  return sandbox.asks && decide(traffic).reason == reason::kNotAllowed &&
         after_approval().decide(traffic).allowed();
}

Rules Rules::after_approval() const {
  Rules approved = *this;
  approved.sandbox.allow_by_default = sandbox.allow_by_default || sandbox.asks;
  return approved;
}

void Rules::drop_lapsed_rules(Time now) {
  sandbox.drop_lapsed_rules(now);
  ceiling.drop_lapsed_rules(now);
}

bool Rules::tells_requests_apart(const Destination& destination) const {
  const auto covers = [&](const Rule& rule) { return rule.covers(destination); };
  if (sandbox.asks && first(sandbox.allow, covers) == nullptr) return true;
  return any_rule(*this,
                  [&](const Rule& rule) { return rule.covers(destination) && rule.depends_on_request(); });
}

bool Rules::names_address(const Address& address) const {
  return any_rule(*this, [&](const Rule& rule) {
    const std::optional<Range>& range = rule.host.range();
    return range && range->prefix_length() >= 8 && range->contains(address);
  });
}

Decision Rules::decide_address(const Destination& destination, const Address& address,
                               const std::vector<Address>& own_addresses) const {
  auto use = special_use(address);
  if (!use && std::ranges::count(own_addresses, address) > 0) use = "this host's own";
  if (use && std::ranges::none_of(opened, [&](const Range& range) { return range.contains(address); })) {
    return refusal(reason::kSpecialAddress, "its address is " + std::string(*use) +
                                                ", which only the operator can open, with --allow-private");
  }
  return limit_to_ceiling(address_decision(ceiling, destination, address),
                          address_decision(sandbox, destination, address));
}

}  // namespace airlock::policy
