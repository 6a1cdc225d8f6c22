// Named sets of rules, which a policy document refers to as "@name".
#pragma once

#include <set>

#include "policy/document.h"

namespace airlock::policy {

// Keyed by name, without the @.
using Presets = std::map<std::string, json::array>;

Presets builtin_presets();
// Parses an operator's document, in which each key names a preset.
Presets parse_presets(const json::value& document);

// The presets that the rules name, and those that a secret's hosts name with an @.
std::set<std::string> presets_in(json::object document);
// Expands presets in the rules, and in a secret's hosts, where the @ is optional. Throws for an unknown
// preset.
void expand_presets(json::object& document, const Presets& presets);

// Returns the list under that key, creating it if necessary. A document may have a single item in place of a
// list.
json::array& list_at(json::object& document, std::string_view key);

}  // namespace airlock::policy
