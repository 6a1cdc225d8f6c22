// The short form of a rule: [METHOD,METHOD ][scheme://]host[:port][/path]
#pragma once

#include "policy/policy.h"

namespace airlock::policy {

struct RuleShorthand {
  std::vector<std::string> methods;
  // The rule began with http://, https://, ws:// or wss://.
  bool web = false;
  // It began with https:// or wss://.
  bool secure = false;
  std::string host;
  std::optional<std::uint16_t> port;
  std::optional<std::string> path;

  // Throws with an explanation if the text is invalid.
  static RuleShorthand parse(std::string_view text);
};

}  // namespace airlock::policy
