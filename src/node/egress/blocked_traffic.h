// Turns the refusals in an egress log into a list of what is blocked now. Each refusal is judged again under
// the present rules, so traffic that has since been allowed is left out, and no rule is offered that would
// not help. Refusals that one rule would cure are one item.
#pragma once

#include <boost/json.hpp>

#include "node/egress/egress_log.h"
#include "policy/decide.h"

namespace airlock::node {

// Newest first. With many rules this is slow, so call it off the event loop.
boost::json::array find_blocked_traffic(const std::vector<EgressRecord>& log, const policy::Rules& rules);

// Removes the lookups that a connection may still follow. A lookup has no port, so its offer could be wrong.
void hide_recent_lookups(boost::json::array& blocked, Time now);

}  // namespace airlock::node
