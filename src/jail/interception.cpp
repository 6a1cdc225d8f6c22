#include "jail/interception.h"

#include <netinet/tcp.h>
#include <nftables/libnftables.h>

#include "base/error.h"
#include "base/files.h"
#include "base/guest_network.h"
#include "base/text.h"
#include "jail/network.h"

namespace airlock::jail {
namespace {

constexpr std::uint16_t kDnsPort = 53;

// The device and the address are those of base/guest_network.h, and the ports are the two constants above.
// - The EtherType is read at its fixed offset, so a frame with a VLAN tag matches neither accept rule.
// - Only a flow's first packet passes the second chain, whose limit keeps a guest from filling the connection
//   table.
// - A connection to a volume keeps its port. The server listens on one port for each mount.
// - Nothing listens on UDP port 9, so the guest learns at once that other UDP ports are closed.
constexpr const char* kRules = R"(
table netdev airlock {
  chain admit {
    type filter hook ingress device tap0 priority 0; policy drop;
    @ll,96,16 0x0806 accept
    @ll,96,16 0x0800 ip saddr 192.0.0.2 accept
  }
}
table ip airlock {
  chain intercept {
    type nat hook prerouting priority dstnat;
    limit rate over 1000/second burst 2000 packets drop
    udp dport 53 redirect to :53
    meta l4proto udp redirect to :9
    ip daddr 192.0.0.5 tcp dport 1024-32767 redirect
    meta l4proto tcp redirect to :1
  }
}
)";

// A volume's VM only answers the server's connections, from its agent and its NFS servers.
constexpr const char* kVolumeRules = R"(
table netdev airlock {
  chain admit {
    type filter hook ingress device tap0 priority 0; policy drop;
    @ll,96,16 0x0806 accept
    @ll,96,16 0x0800 ip saddr { 192.0.0.2, 100.64.0.0/16 } ip daddr 192.0.0.1 meta l4proto tcp accept
  }
}
)";

Fd bound_socket(int type, std::uint16_t port) {
  Fd socket(check(::socket(AF_INET, type | SOCK_CLOEXEC, 0), "open a socket"));
  // An earlier listener's flows may still be closing.
  const int reuse = type == SOCK_STREAM ? 1 : 0;
  check(::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof reuse), "set SO_REUSEADDR");
  const sockaddr_in address = kHostEnd.endpoint(port);
  check(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
        "listen for a guest");
  return socket;
}

}  // namespace

void intercept_traffic(GuestNetwork network) {
  if (network == GuestNetwork::volume) route_everything_through(kGuestEnd);
  // A new namespace inherits this setting from the host. There is no second interface to forward to, so this
  // is defence in depth.
  write_existing("/proc/sys/net/ipv4/ip_forward", "0");
  write_existing("/proc/sys/net/ipv4/icmp_ratelimit", "0");
  // Never freed: the caller is about to exec.
  nft_ctx* context = ::nft_ctx_new(NFT_CTX_DEFAULT);
  ::nft_ctx_buffer_error(context);
  if (::nft_run_cmd_from_buffer(context, network == GuestNetwork::volume ? kVolumeRules : kRules) != 0) {
    throw Error(ErrorCode::unsupported, "cannot set up nftables with redirect: " +
                                            printable(::nft_ctx_get_error_buffer(context), 300));
  }
}

InterceptionSockets listen_in_network_of(const Fd& pidfd) {
  InterceptionSockets listeners;
  in_network_of(pidfd, [&] {
    listeners = {bound_socket(SOCK_STREAM, kGatewayPort), bound_socket(SOCK_DGRAM, kDnsPort)};
  });
  const int on = 1;
  check(::setsockopt(listeners.tcp.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "set TCP_NODELAY");
  // Each flow inherits this, so a gateway's death resets its flows. The guest then cannot mistake a truncated
  // stream for a complete one, and no lingering socket keeps the namespace alive.
  const linger abortive{.l_onoff = 1, .l_linger = 0};
  check(::setsockopt(listeners.tcp.get(), SOL_SOCKET, SO_LINGER, &abortive, sizeof abortive),
        "set SO_LINGER");
  check(::listen(listeners.tcp.get(), 1024), "listen for a guest");
  return listeners;
}

}  // namespace airlock::jail
