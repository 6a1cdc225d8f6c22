// Shared by the parts that build templates.
#pragma once

#include "bench/e2b_client.h"

namespace airlock::bench {

Task<> wait_for_build(E2bClient& client, std::string build_id);
// Both time a build from its registration until it is ready. `request` is the native API's.
Task<Duration> time_build(E2bClient& client, std::string name, json::object request);
Task<Duration> time_build_on_base(E2bClient& client, std::string name, std::string command);

// The space in use on the filesystem at `root`, whose directory `data` is a server's.
double used_bytes_of(const fs::path& root);

}  // namespace airlock::bench
