// A gateway's open questions, as the server sees them. The gateway is not trusted, so each is checked here,
// and the rules on offer come from the server's own copy of the policy.
#pragma once

#include <boost/json.hpp>

#include "policy/decide.h"
#include "proto/gateway.pb.h"

namespace airlock::node {

struct Question {
  std::uint64_t id;
  policy::Traffic traffic;
  Time asked_at;
  Time expires_at;
};

// Drops what is malformed, and what is over the limit.
std::vector<Question> questions_from(const egress::Questions& message);

// The host, the method and the path are printable ASCII with no space, so none can pass for other text.
boost::json::object to_json(const Question& question, const policy::Rules& rules);

}  // namespace airlock::node
