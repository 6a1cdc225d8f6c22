#include "policy/edit.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "policy/paths.h"
#include "policy/presets.h"

namespace airlock::policy {
namespace {

template <class Predicate>
size_t remove_items(json::array& list, Predicate matches) {
  const size_t before = list.size();
  list.erase(std::remove_if(list.begin(), list.end(), matches), list.end());
  return before - list.size();
}

std::optional<Time> until_of(const json::value& rule) {
  const json::value* until = rule.is_object() ? rule.get_object().if_contains("until") : nullptr;
  return until != nullptr && until->is_string() ? parse_rfc3339(until->get_string()) : std::nullopt;
}

json::value without_keys(json::value rule, std::initializer_list<const char*> keys) {
  json::object* table = rule.if_object();
  if (table == nullptr) return rule;
  for (const char* key : keys) table->erase(key);
  return table->size() == 1 && table->contains("host") ? table->at("host") : rule;
}

std::vector<Rule> parse_item(std::string_view list, const json::value& rule) {
  Policy parsed = parse_policy(json::object{{list, json::array(1, rule)}});
  return std::move(list == "allow" ? parsed.allow : parsed.deny);
}

// Reads the rule as a deny rule, in which no port means every port.
std::vector<Rule> scope_of(const json::value& rule) {
  return parse_item("deny", without_keys(rule, {"mode", "require_credential", "until"}));
}

// An empty list stands for everything.
template <class Item, class Covers = std::equal_to<>>
bool includes(const std::vector<Item>& outer, const std::vector<Item>& inner, Covers covers = {}) {
  const auto is_covered = [&](const Item& item) {
    return std::ranges::any_of(outer, [&](const Item& each) { return covers(item, each); });
  };
  return outer.empty() || (!inner.empty() && std::ranges::all_of(inner, is_covered));
}

template <class Item, class Covers = std::equal_to<>>
bool intersect(const std::vector<Item>& a, const std::vector<Item>& b, Covers covers = {}) {
  const auto meet = [&](const Item& x, const Item& y) { return covers(x, y) || covers(y, x); };
  return a.empty() || b.empty() || std::ranges::find_first_of(a, b, meet) != a.end();
}

bool contains(const Rule& outer, const Rule& inner) {
  return outer.host.contains(inner.host) && includes(outer.ports, inner.ports) &&
         includes(outer.methods, inner.methods) && includes(outer.paths, inner.paths, lies_under);
}

bool overlap(const Rule& a, const Rule& b) {
  return (a.host.contains(b.host) || b.host.contains(a.host)) && intersect(a.ports, b.ports) &&
         intersect(a.methods, b.methods) && intersect(a.paths, b.paths, lies_under);
}

}  // namespace

std::string text_of_rule(const json::value& rule) {
  const json::value bare = without_keys(rule, {"until"});
  return in_quotes(bare.is_string() ? std::string(bare.get_string()) : serialize(bare));
}

void remove_lapsed_rules(json::object& document, Time now) {
  if (!document.contains("allow")) return;
  remove_items(list_at(document, "allow"),
               [&](const json::value& rule) { return until_of(rule).value_or(Time::max()) <= now; });
}

void add_allow_rules(json::object& document, const json::array& rules, std::optional<Time> until) {
  json::array& allowed = list_at(document, "allow");
  for (json::value rule : rules) {
    if (until && rule.is_string()) rule = json::object{{"host", rule}};
    if (until) rule.as_object()["until"] = format_rfc3339(*until);
    auto* const same = std::ranges::find(allowed, without_keys(rule, {"until"}), [](const json::value& each) {
      return without_keys(each, {"until"});
    });
    if (same == allowed.end()) {
      allowed.push_back(std::move(rule));
    } else if (until_of(rule) && !until_of(*same)) {
      throw Error(ErrorCode::conflict,
                  text_of_rule(rule) + " is already allowed with no time limit; revoke it first");
    } else {
      *same = std::move(rule);
    }
  }
}

void add_deny_rules(json::object& document, const json::array& rules) {
  json::array& denied = list_at(document, "deny");
  for (const json::value& rule : rules) {
    if (std::ranges::count(denied, rule) == 0) denied.push_back(rule);
  }
}

size_t remove_rules(json::object& document, std::string_view list, const json::value& rule, RuleMatch match) {
  if (match == RuleMatch::exact)
    return remove_items(list_at(document, list), [&](const json::value& each) { return each == rule; });
  const std::vector<Rule> scope = scope_of(rule);
  const auto is_in_scope = [&](const Rule& inner) {
    return std::ranges::any_of(scope, [&](const Rule& outer) { return contains(outer, inner); });
  };
  return remove_items(list_at(document, list), [&](const json::value& each) {
    return std::ranges::all_of(parse_item(list, each), is_in_scope);
  });
}

void add_grants(json::object& document, const json::array& grants) {
  json::array& present = list_at(document, "secrets");
  for (json::value grant : grants) {
    auto* const same = std::ranges::find_if(
        present, [&](const json::value& each) { return each.at("env") == grant.at("env"); });
    if (same == present.end()) {
      present.push_back(std::move(grant));
    } else {
      grant.as_object()["placeholder"] = same->at("placeholder");
      *same = std::move(grant);
    }
  }
}

void remove_secret(json::object& document, const std::string& name) {
  json::array& grants = list_at(document, "secrets");
  if (remove_items(grants, [&](const json::value& each) { return each.at("env").as_string() == name; }) > 0)
    return;
  size_t removed = remove_items(grants, [&](const json::value& each) {
    return equal_ignoring_case(each.at("name").as_string(), name);
  });
  const std::string reference = "${e2b.secrets." + lower_case(name) + "}";
  for (json::value& rule : list_at(document, "headers")) {
    json::object& headers = rule.at("set").as_object();
    for (const auto& header : json::object(headers)) {
      if (lower_case(header.value().as_string()).find(reference) != std::string::npos)
        removed += headers.erase(header.key());
    }
  }
  if (removed == 0)
    throw Error(ErrorCode::conflict,
                "the sandbox has no secret, and no variable for one, named " + in_quotes(name));
}

std::string why_still_allowed(json::object document, const json::value& rule) {
  const std::vector<Rule> scope = scope_of(rule);
  std::vector<std::string> others;
  for (const json::value& each : list_at(document, "allow")) {
    const std::vector<Rule> parsed = parse_item("allow", each);
    if (std::ranges::find_first_of(parsed, scope, overlap) != parsed.end())
      others.push_back(text_of_rule(each));
  }
  if (!others.empty())
    return fmt::format("{} is still allowed, at least in part, by {}", text_of_rule(rule),
                       fmt::join(others, ", "));
  return document["default"] == "allow"
             ? text_of_rule(rule) + " is still allowed, because the default is to allow"
             : "";
}

}  // namespace airlock::policy
