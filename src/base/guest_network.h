// The network link between a guest and its host. It is identical in every VM, because each has its own
// network namespace, so a restored guest has nothing to reconfigure.
#pragma once

#include <netinet/in.h>

#include <array>
#include <cstdint>
#include <string>

#include "base/fd.h"

namespace airlock {

struct NetworkInterface {
  const char* device;
  const char* address;
  std::array<std::uint8_t, 6> mac;

  [[nodiscard]] std::string mac_text() const;
  [[nodiscard]] sockaddr_in endpoint(std::uint16_t port = 0) const;
};

// 192.0.0.0/29 is reserved for links that never leave a host (RFC 7335), so it shadows no real address.
inline constexpr NetworkInterface kHostEnd{"tap0", "192.0.0.1", {0x02, 0xA1, 0, 0, 0, 1}};
inline constexpr NetworkInterface kGuestEnd{"eth0", "192.0.0.2", {0x02, 0xA1, 0, 0, 0, 2}};

// A sandbox reaches each of its volumes at one port of this address. The ports are below those that the
// kernel picks for the host's own connections.
inline constexpr const char* kVolumeRelayAddress = "192.0.0.5";
inline constexpr std::uint16_t kFirstVolumeRelayPort = 1024;
inline constexpr std::uint16_t kLastVolumeRelayPort = 32767;

// Each NFS server in a volume's VM has its own address, in 100.64.0.0/16.
inline constexpr std::uint16_t kNfsPort = 2049;
sockaddr_in nfs_server_endpoint(std::uint16_t number);

// These act on the calling thread's network namespace.
void bring_up_loopback();
// Also adds a static neighbour entry for the peer, so that the first packet does not wait for ARP.
void bring_up_link(const NetworkInterface& self, const NetworkInterface& peer);
void route_everything_through(const NetworkInterface& peer);
// For a device that needs no neighbour.
void bring_up_as_default_route(std::string device, const sockaddr_in& address);

}  // namespace airlock
