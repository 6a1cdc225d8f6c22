// The fixed nftables rules inside each VM's network namespace, which redirect all of a guest's traffic to
// local sockets. The host's own firewall is never changed.
#pragma once

#include <cstdint>

#include "base/fd.h"

namespace airlock::jail {

// All of a guest's TCP connections are redirected to this port.
inline constexpr std::uint16_t kGatewayPort = 1;

enum class GuestNetwork : bool { sandbox, volume };

// Installs the rules in the calling thread's network namespace, which must already have its tap. Until there
// are listeners, all traffic is refused.
void intercept_traffic(GuestNetwork network);

struct InterceptionSockets {
  Fd tcp;
  Fd dns;
};

// Opens the listeners in the network namespace of that process.
InterceptionSockets listen_in_network_of(const Fd& pidfd);

}  // namespace airlock::jail
