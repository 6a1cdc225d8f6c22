#include "node/egress/blocked_traffic.h"

#include <fmt/format.h>

#include <ranges>
#include <set>

#include "base/text.h"
#include "policy/offers.h"

namespace airlock::node {
namespace {

namespace json = boost::json;
namespace reason = policy::reason;

struct Verdict {
  std::string reason;
  std::string why;
  std::vector<policy::Offer> offers;
};

// The log does not say what a name resolved to, so such a refusal stands for as long as its rule does.
bool is_denied_by_address(const EgressRecord& record, const policy::Rules& rules) {
  const auto is_the_cause = [&](const policy::Rule& rule) {
    return rule.host.names_addresses() && record.why.find(in_quotes(rule.text)) != std::string::npos;
  };
  return std::ranges::any_of(rules.sandbox.deny, is_the_cause) ||
         std::ranges::any_of(rules.ceiling.deny, is_the_cause);
}

// Returns nothing if the traffic would now be allowed.
std::optional<Verdict> judge(const EgressRecord& record, const policy::Rules& rules) {
  constexpr std::array kFromRules = {reason::kNotAllowed, reason::kDenied, reason::kCeiling,
                                     reason::kRevoked};
  const auto traffic = record.traffic();
  if (!traffic || std::ranges::count(kFromRules, record.reason) == 0 || is_denied_by_address(record, rules))
    return Verdict{record.reason, record.why};
  const policy::Decision decision = rules.decide(*traffic);
  if (decision.allowed()) return std::nullopt;
  return Verdict{std::string(decision.reason), decision.why, offers_for(rules, *traffic)};
}

json::object describe(const EgressRecord& record, const std::string& id, const Verdict& verdict) {
  const auto or_null = [](const std::string& text) {
    return text.empty() ? json::value() : json::value(text);
  };
  return {{"id", id},
          {"host", record.host},
          {"port", record.port == 0 ? json::value() : json::value(record.port)},
          {"method", or_null(record.method)},
          {"path", or_null(record.path)},
          {"count", 0},
          {"first_sequence", record.sequence},
          {"last_sequence", record.sequence},
          {"last_time", format_rfc3339(record.time)},
          {"reason", verdict.reason},
          {"why", verdict.why},
          {"offers", to_json(verdict.offers)}};
}

}  // namespace

json::array find_blocked_traffic(const std::vector<EgressRecord>& log, const policy::Rules& rules) {
  std::set<std::string_view> connected_hosts;
  for (const EgressRecord& record : log) {
    if (record.kind != "dns") connected_hosts.insert(record.host);
  }
  json::array blocked;
  std::map<std::string, size_t> positions;
  for (const EgressRecord& record : log | std::views::reverse) {
    if (record.reason.empty() || record.reason == reason::kUpstream) continue;
    if (record.kind == "dns" && connected_hosts.contains(record.host)) continue;
    const auto verdict = judge(record, rules);
    if (!verdict) continue;
    const std::string id = verdict->offers.empty()
                               ? fmt::format("{}:{}, {}", record.host, record.port, verdict->why)
                               : verdict->offers.front().rule;
    const auto [position, is_new] = positions.try_emplace(id, blocked.size());
    if (is_new) blocked.push_back(describe(record, id, *verdict));
    json::object& item = blocked[position->second].get_object();
    ++item["count"].as_int64();
    item["first_sequence"] = record.sequence;
  }
  return blocked;
}

void hide_recent_lookups(json::array& blocked, Time now) {
  // The gateway waits 3 s for the first bytes of a connection before it logs a refusal.
  const std::string settled = format_rfc3339(now - std::chrono::seconds(5));
  const auto is_recent_lookup = [&](const json::value& item) {
    return item.at("port").is_null() && item.at("count").as_int64() <= 2 &&
           std::string_view(item.at("last_time").as_string()) > settled;
  };
  blocked.erase(std::ranges::remove_if(blocked, is_recent_lookup).begin(), blocked.end());
}

}  // namespace airlock::node
