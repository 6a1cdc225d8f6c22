#include "policy/offers.h"

#include <fmt/format.h>

#include <algorithm>

#include "policy/paths.h"

namespace airlock::policy {
namespace {

using Protocol = Traffic::Protocol;

Offer offer_for_port(const Traffic& traffic) {
  const std::string where = traffic.destination.text();
  if (traffic.protocol == Protocol::tcp) return {where, "any connection to " + where};
  return {(traffic.protocol == Protocol::https ? "https://" : "http://") + where, "any request to " + where};
}

Offer offer_for_destination(const Traffic& traffic) {
  const auto* name = std::get_if<Hostname>(&traffic.destination.host);
  if (name == nullptr || (traffic.protocol != Protocol::dns && !is_web_port(traffic.destination.port)))
    return offer_for_port(traffic);
  return {name->text(), fmt::format("any request to {}, on ports 80 and 443", name->text())};
}

bool is_covered(const Policy& policy, const Destination& destination) {
  return std::ranges::any_of(policy.allow, [&](const Rule& rule) { return rule.covers(destination); });
}

std::vector<Offer> candidates_for(const Policy& policy, const Traffic& traffic) {
  const Destination& destination = traffic.destination;
  if (!traffic.is_request() || !is_covered(policy, destination)) return {offer_for_destination(traffic)};
  const bool has_both_ports = std::holds_alternative<Hostname>(destination.host) &&
                              is_web_port(destination.port) && is_covered(policy, {destination.host, 80}) &&
                              is_covered(policy, {destination.host, 443});
  const Offer whole = has_both_ports ? offer_for_destination(traffic) : offer_for_port(traffic);
  const std::string where = has_both_ports ? text_of(destination.host) : destination.text();
  std::vector<Offer> offers;
  if (const std::string path = plain_prefix_of(traffic.path); !path.empty()) {
    offers.push_back({fmt::format("{} {}{}", traffic.method, whole.rule, path),
                      fmt::format("{} to {} and below on {}", traffic.method, path, where)});
  }
  offers.push_back({fmt::format("{} {}", traffic.method, whole.rule),
                    fmt::format("{} to any path on {}", traffic.method, where)});
  offers.push_back(whole);
  const auto needs_credential = [&](const Rule& rule) {
    return rule.require_credential && rule.covers(destination);
  };
  if (std::ranges::any_of(policy.allow, needs_credential)) {
    for (Offer& offer : offers) offer.opens += ", with any credential or none";
  }
  return offers;
}

bool lets_through(Rules rules, const Offer& offer, const Traffic& traffic) {
  try {
    std::ranges::move(parse_policy(json::object{{"allow", offer.rule}}).allow,
                      std::back_inserter(rules.sandbox.allow));
  } catch (const DocumentError&) {
    // The guest chose a method or a port that no rule can name.
    return false;
  }
  return rules.decide(traffic).allowed();
}

}  // namespace

std::vector<Offer> offers_for(const Rules& rules, const Traffic& traffic) {
  const Decision decision = rules.decide(traffic);
  if (decision.reason != reason::kNotAllowed) return {};
  std::vector<Offer> offers = candidates_for(rules.sandbox, traffic);
  std::erase_if(offers, [&](const Offer& offer) { return !lets_through(rules, offer, traffic); });
  return offers;
}

json::array to_json(const std::vector<Offer>& offers) {
  json::array list;
  for (const Offer& offer : offers)
    list.push_back(json::object{{"rule", offer.rule}, {"opens", offer.opens}});
  return list;
}

json::object describe_verdict(const Rules& rules, const Traffic& traffic) {
  const Decision decision = rules.decide(traffic);
  json::object verdict = {{"allowed", decision.allowed()},
                          {"asks", rules.would_ask(traffic)},
                          {"reason", nullptr},
                          {"why", decision.why},
                          {"mode", nullptr},
                          {"requires_credential", decision.require_credential},
                          {"offers", to_json(offers_for(rules, traffic))}};
  if (decision.allowed()) {
    verdict["mode"] = name_of(rules.decide_flow(traffic.destination).handling);
  } else {
    verdict["reason"] = decision.reason;
  }
  return verdict;
}

}  // namespace airlock::policy
