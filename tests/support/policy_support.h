// What the tests of policies share.
#pragma once

#include "policy/document.h"
#include "tests/support/support.h"

namespace airlock::policy {

inline Destination at(std::string_view authority) {
  if (auto destination = Destination::parse(authority, 443)) return *destination;
  throw Error(ErrorCode::internal, "a test has a malformed destination");
}

inline Rules rules_of(std::string_view sandbox, std::string_view ceiling = R"({"default": "allow"})") {
  return rules_from(json::parse(sandbox), {std::string(ceiling)}, now());
}

}  // namespace airlock::policy
