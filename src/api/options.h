// What the operator decides about requests.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace airlock::api {

struct Options {
  // Of the whole server. One address may have half of them, and one tenant as many requests open.
  std::uint32_t max_connections = 32'768;
  std::uint32_t max_session_memory_mib = 1024;
  // Of one tenant.
  std::uint32_t max_request_rate = 5000;
  std::uint32_t max_replies_mib = 1024;
  // Paths such as "network.mtu", or names of query parameters.
  std::vector<std::string> ignored_e2b_fields;
};

}  // namespace airlock::api
