#include "policy/presets.h"

#include <fmt/format.h>

#include "base/text.h"
#include "policy/builtin_presets.h"
#include "policy/reader.h"
#include "policy/rule_shorthand.h"

namespace airlock::policy {
namespace {

// Returns an empty string if the item is not a preset.
std::string preset_named_by(const json::value& item) {
  const std::string_view text = item.is_string() ? trim(item.get_string()) : "";
  return text.starts_with('@') ? lower_case(text.substr(1)) : "";
}

const json::array& rules_of(const Presets& presets, const std::string& name) {
  if (const auto found = presets.find(name); found != presets.end()) return found->second;
  std::string known;
  for (const auto& [each, rules] : presets) known += " @" + each;
  throw DocumentError("", fmt::format("there is no preset {}; there are{}", in_quotes("@" + name), known));
}

std::string host_of(const json::value& rule) {
  return RuleShorthand::parse((rule.is_string() ? rule : rule.at("host")).as_string()).host;
}

void expand_rules(json::array& list, const Presets& presets, bool denying) {
  for (const json::value& item : std::exchange(list, {})) {
    const std::string name = preset_named_by(item);
    if (name.empty()) {
      list.push_back(item);
      continue;
    }
    for (const json::value& rule : rules_of(presets, name))
      list.push_back(denying ? json::value(host_of(rule)) : rule);
  }
}

// Wildcards are omitted, since they cover hosts where anyone can publish. So are a built-in preset's CDNs.
json::array secret_hosts_of(const Presets& presets, const std::string& name) {
  const json::array& rules = rules_of(presets, name);
  json::array hosts;
  for (const json::value& rule : rules) {
    const std::string host = host_of(rule);
    if (host.starts_with('*') || is_anonymous_host(name, host)) continue;
    if (std::ranges::count(hosts, json::value(host)) == 0) hosts.emplace_back(host);
  }
  if (hosts.empty() && !rules.empty()) {
    throw DocumentError("", fmt::format("the preset {} has no host that takes a secret; name the host itself",
                                        in_quotes("@" + name)));
  }
  return hosts;
}

// A name such as "gitlab" can also be an internal host, whose secret must not go to the public service.
void expand_hosts(json::array& list, const Presets& presets, const json::array& allowed) {
  const auto is_allowed_host = [&](std::string_view name) {
    return std::ranges::any_of(
        allowed, [&](const json::value& rule) { return equal_ignoring_case(host_of(rule), name); });
  };
  for (const json::value& item : std::exchange(list, {})) {
    std::string name = preset_named_by(item);
    if (item.is_string() && presets.contains(lower_case(item.get_string())) &&
        !is_allowed_host(item.get_string()))
      name = lower_case(item.get_string());
    if (name.empty()) {
      list.push_back(item);
      continue;
    }
    for (const json::value& host : secret_hosts_of(presets, name)) list.push_back(host);
  }
}

}  // namespace

json::array& list_at(json::object& document, std::string_view key) {
  json::value& value = document[key];
  if (!value.is_array()) value = json::array(value.is_null() ? 0 : 1, value);
  return value.get_array();
}

Presets parse_presets(const json::value& document) {
  const Reader root(&document, "");
  Presets presets;
  for (const std::string& name : root.keys()) {
    json::object as_policy;
    as_policy["allow"] = document.at(name);
    const json::array& rules = list_at(as_policy, "allow");
    if (std::ranges::any_of(rules, [](const json::value& rule) { return !preset_named_by(rule).empty(); })) {
      root[name].refuse("a preset cannot contain another preset");
    }
    try {
      parse_policy(as_policy);
    } catch (const DocumentError& error) {
      throw DocumentError(name + error.where().substr(std::string_view("allow").size()), error.why());
    }
    presets[lower_case(name)] = rules;
  }
  return presets;
}

std::set<std::string> presets_in(json::object document) {
  std::set<std::string> names;
  const auto add_from = [&](const json::array& list) {
    for (const json::value& item : list) names.insert(preset_named_by(item));
  };
  add_from(list_at(document, "allow"));
  add_from(list_at(document, "deny"));
  for (json::value& grant : list_at(document, "secrets")) add_from(list_at(grant.as_object(), "hosts"));
  names.erase("");
  return names;
}

void expand_presets(json::object& document, const Presets& presets) {
  expand_rules(list_at(document, "allow"), presets, false);
  expand_rules(list_at(document, "deny"), presets, true);
  const json::array allowed = list_at(document, "allow");
  for (json::value& grant : list_at(document, "secrets")) {
    if (grant.as_object().contains("hosts"))
      expand_hosts(list_at(grant.get_object(), "hosts"), presets, allowed);
  }
}

}  // namespace airlock::policy
