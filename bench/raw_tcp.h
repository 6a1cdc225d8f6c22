// The baseline of transfers: a plain TCP connection to a script in a guest, over the guest's tap.
#pragma once

#include "bench/e2b_client.h"

namespace airlock::bench {

// Runs the script with the connection as its input and output, and times the connect and `transfer`. The
// sandbox must have the only VM of the benchmark's part.
Task<Duration> time_raw_tcp(E2bClient& client, const RemoteSandbox& sandbox, std::string script,
                            std::function<Task<>(async::Stream&)> transfer);

}  // namespace airlock::bench
