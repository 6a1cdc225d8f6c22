// Changes to the rule lists of a policy document whose presets have been expanded.
#pragma once

#include "policy/document.h"

namespace airlock::policy {

void remove_lapsed_rules(json::object& document, Time now);

// Adds allow rules, which lapse at `until` if that is set. A rule that is there already gets the new limit.
// Throws if that would put a limit on a rule that has none.
void add_allow_rules(json::object& document, const json::array& rules, std::optional<Time> until);
void add_deny_rules(json::object& document, const json::array& rules);

enum class RuleMatch : bool {
  // Every rule that allows nothing outside the given one. A host alone covers all of its ports.
  contained,
  // Only a rule that is written in the same way.
  exact,
};

// `list` is "allow" or "deny". Returns how many rules were removed.
size_t remove_rules(json::object& document, std::string_view list, const json::value& rule, RuleMatch match);

// A grant replaces one for the same variable, and keeps its placeholder, which running programs hold.
void add_grants(json::object& document, const json::array& grants);
// Removes the grant for that variable, or else every grant and header that uses the secret of that name.
// Throws if there is none.
void remove_secret(json::object& document, const std::string& name);

// Explains why some of the traffic that `rule` names is allowed. Returns an empty string if none is.
std::string why_still_allowed(json::object document, const json::value& rule);

// The rule as a message shows it.
std::string text_of_rule(const json::value& rule);

}  // namespace airlock::policy
