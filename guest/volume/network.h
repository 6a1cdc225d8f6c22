// The network of one NFS server in a volume's VM.
#pragma once

#include <cstdint>

namespace airlock::guest::volume {

// Moves the calling thread into a new network namespace, which the host reaches at
// nfs_server_endpoint(number).
void enter_server_network(std::uint16_t number);

}  // namespace airlock::guest::volume
