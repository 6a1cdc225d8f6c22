#include "policy/learner.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "policy/paths.h"
#include "policy/presets.h"

namespace airlock::policy {
namespace {

constexpr size_t kMaxPrefixes = 8;

std::string first_segments(std::string_view path, size_t count) {
  size_t end = 0;
  while (count-- > 0 && end != std::string_view::npos) end = path.find('/', end + 1);
  return std::string(path.substr(0, end));
}

bool is_covered(const std::set<std::string>& prefixes, std::string_view path) {
  return std::ranges::any_of(prefixes, [&](const std::string& each) { return lies_under(path, each); });
}

void add_prefix(std::set<std::string>& prefixes, const std::string& path) {
  if (is_covered(prefixes, path)) return;
  std::erase_if(prefixes, [&](const std::string& each) { return lies_under(each, path); });
  prefixes.insert(path);
}

// A number, a digest or a file name with a version is likely to differ in the next run. An API's version,
// such as v1 or v2beta, is not.
bool looks_like_an_id(std::string_view segment) {
  const bool is_api_version =
      segment.starts_with('v') && segment.size() <= 8 && segment.find_first_of("0123456789") == 1;
  return !is_api_version && segment.find_first_of("0123456789") != std::string_view::npos;
}

std::string without_ids(std::string_view path) {
  const auto segments = split(path, '/');
  const auto id = std::ranges::find_if(segments, looks_like_an_id);
  // The first of the segments is the empty one before the leading slash.
  return first_segments(path, std::max<size_t>(static_cast<size_t>(id - segments.begin()) - 1, 1));
}

// The paths under `prefix` in those of the policy's allow rules that `selects` accepts.
std::vector<std::string> paths_below(const std::string& prefix, const Destination& destination,
                                     const std::string& method, const Policy& policy,
                                     const std::function<bool(const Rule&)>& selects) {
  std::vector<std::string> paths;
  for (const Rule& rule : policy.allow) {
    if (!rule.covers(destination) || !rule.covers_method(method) || !selects(rule)) continue;
    std::ranges::copy_if(rule.paths, std::back_inserter(paths),
                         [&](const std::string& path) { return lies_under(path, prefix); });
  }
  return paths;
}

// The prefixes that stand for `seen`. They are wider only where the current policy is too.
std::vector<std::string> prefixes_for(const std::string& seen, const Destination& destination,
                                      const std::string& method, const Rules& current) {
  const auto is_allowed = [&](const std::string& prefix) {
    return current.decide_request(destination, method, prefix.empty() ? "/" : prefix).allowed();
  };
  const std::string wider = without_ids(seen);
  if (is_allowed(wider)) return {wider};
  if (is_allowed(seen)) return {seen};
  const auto narrower =
      paths_below(seen, destination, method, current.sandbox, [](const Rule&) { return true; });
  return narrower.empty() ? std::vector{wider} : narrower;
}

json::value rule_for_connections(const Destination& destination, const Policy& current) {
  InspectionMode mode = InspectionMode::refuse;
  for (const Rule& rule : current.allow) {
    if (rule.covers(destination)) mode = std::max(mode, rule.handling);
  }
  const bool inspects_by_default =
      is_web_port(destination.port) && std::holds_alternative<Hostname>(destination.host);
  if (mode == InspectionMode::passthrough || (mode == InspectionMode::tcp && inspects_by_default))
    return json::object{{"host", destination.text()}, {"mode", name_of(mode)}};
  return json::string(destination.text());
}

}  // namespace

bool Learner::Paths::add(const std::string& path) {
  if (is_covered(prefixes, path)) return false;
  add_prefix(prefixes, first_segments(path, depth));
  while (prefixes.size() > kMaxPrefixes) {
    --depth;
    for (const std::string& each : std::exchange(prefixes, {}))
      add_prefix(prefixes, first_segments(each, depth));
  }
  return true;
}

bool Learner::add(const Traffic& traffic) {
  if (traffic.protocol == Traffic::Protocol::dns || !is_complete()) return false;
  Use& use = by_destination_.try_emplace(traffic.destination.text(), Use{traffic.destination}).first->second;
  const bool is_new = traffic.is_request() ? use.by_method[traffic.method].add(plain_prefix_of(traffic.path))
                                           : !std::exchange(use.has_uninspected_connection, true);
  if (is_new) ++changes_;
  return is_new;
}

void Learner::add_rules_for_requests(json::array& rules, const Use& use, const Rules& current) {
  // The key is a prefix, and whether it needs a credential.
  std::map<std::pair<std::string, bool>, std::vector<std::string>> methods_by_prefix;
  for (const auto& [method, paths] : use.by_method) {
    std::set<std::string> prefixes;
    for (const std::string& seen : paths.prefixes) {
      for (const std::string& each : prefixes_for(seen, use.destination, method, current))
        add_prefix(prefixes, each);
    }
    for (const std::string& prefix : prefixes) {
      const Decision decision =
          current.decide_request(use.destination, method, prefix.empty() ? "/" : prefix);
      methods_by_prefix[{prefix, decision.require_credential}].push_back(method);
      if (decision.require_credential) continue;
      for (const std::string& path :
           paths_below(prefix, use.destination, method, current.sandbox, &Rule::require_credential))
        methods_by_prefix[{path, true}].push_back(method);
    }
  }
  for (const auto& [key, methods] : methods_by_prefix) {
    const std::string text =
        fmt::format("{} {}{}", fmt::join(methods, ","), use.destination.text(), key.first);
    rules.push_back(key.second ? json::value{{"host", text}, {"require_credential", true}}
                               : json::value(text));
  }
}

json::object Learner::policy_from(json::object current) const {
  const Rules rules{parse_policy(current)};
  json::array learned;
  for (const auto& [text, use] : by_destination_) {
    if (use.has_uninspected_connection) {
      learned.push_back(rule_for_connections(use.destination, rules.sandbox));
    } else {
      add_rules_for_requests(learned, use, rules);
    }
  }
  current["allow"] = std::move(learned);
  // A new sandbox gets placeholders of its own.
  for (json::value& grant : list_at(current, "secrets")) grant.as_object().erase("placeholder");
  // Where traffic passed without a rule, the rule that is learned from it must not override a deny rule.
  if (rules.sandbox.allow_by_default || rules.sandbox.asks) current.erase("precedence");
  current.erase("default");
  current.erase("ask_timeout");
  return current;
}

}  // namespace airlock::policy
