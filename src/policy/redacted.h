#pragma once

#include <boost/json.hpp>

namespace airlock::policy {

// Returns a resolved policy without the values that may be credentials.
boost::json::object redacted(boost::json::object resolved);

}  // namespace airlock::policy
