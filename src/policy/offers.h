// The allow rules that a user is offered for refused traffic.
#pragma once

#include "policy/document.h"

namespace airlock::policy {

struct Offer {
  // In the short form.
  std::string rule;
  // What the rule allows, in words.
  std::string opens;
};

// Returns only rules that would let the traffic through, narrowest first. There are none if a deny rule, the
// ceiling or the address stands in the way.
//
// A destination that the policy does not mention gets one offer, for all of it, because a client seldom
// stops at one request. Where the policy names methods or paths, the offers do too.
std::vector<Offer> offers_for(const Rules& rules, const Traffic& traffic);

json::array to_json(const std::vector<Offer>& offers);
// What the gateway would do with the traffic, as the API and the CLI report it.
json::object describe_verdict(const Rules& rules, const Traffic& traffic);

}  // namespace airlock::policy
