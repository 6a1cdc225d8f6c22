#include "base/guest_network.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <net/route.h>
#include <sys/ioctl.h>

#include <cstring>

#include "base/error.h"
#include "base/text.h"

namespace airlock {
namespace {

Fd control_socket() { return Fd(check(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "open a socket")); }

sockaddr generic(const sockaddr_in& address) {
  sockaddr result{};
  std::memcpy(&result, &address, sizeof address);
  return result;
}

sockaddr hardware_address(const NetworkInterface& end) {
  sockaddr result{.sa_family = ARPHRD_ETHER};
  std::memcpy(result.sa_data, end.mac.data(), end.mac.size());
  return result;
}

ifreq request_for(std::string_view device) {
  ifreq request{};
  device.copy(request.ifr_name, IFNAMSIZ - 1);
  return request;
}

void set_up(const Fd& control, const std::string& device) {
  ifreq request = request_for(device);
  check(::ioctl(control.get(), SIOCGIFFLAGS, &request), "find " + device);
  request.ifr_flags |= IFF_UP;
  check(::ioctl(control.get(), SIOCSIFFLAGS, &request), "bring up " + device);
}

}  // namespace

std::string NetworkInterface::mac_text() const {
  std::string text;
  for (const std::uint8_t byte : mac) text += ":" + hex(std::string(1, static_cast<char>(byte)));
  return text.substr(1);
}

sockaddr_in NetworkInterface::endpoint(std::uint16_t port) const {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {::inet_addr(address)}};
}

sockaddr_in nfs_server_endpoint(std::uint16_t number) {
  return {.sin_family = AF_INET,
          .sin_port = htons(kNfsPort),
          .sin_addr = {::inet_addr("100.64.0.0") | htonl(number)}};
}

void bring_up_loopback() { set_up(control_socket(), "lo"); }

void bring_up_link(const NetworkInterface& self, const NetworkInterface& peer) {
  const Fd control = control_socket();
  const std::string device = self.device;
  ifreq request = request_for(device);
  request.ifr_hwaddr = hardware_address(self);
  check(::ioctl(control.get(), SIOCSIFHWADDR, &request), "set the MAC address of " + device);
  request.ifr_addr = generic(self.endpoint());
  check(::ioctl(control.get(), SIOCSIFADDR, &request), "set the address of " + device);
  request.ifr_netmask = generic({.sin_family = AF_INET, .sin_addr = {::inet_addr("255.255.255.252")}});
  check(::ioctl(control.get(), SIOCSIFNETMASK, &request), "set the netmask of " + device);
  set_up(control, device);

  arpreq neighbour{
      .arp_pa = generic(peer.endpoint()), .arp_ha = hardware_address(peer), .arp_flags = ATF_PERM | ATF_COM};
  device.copy(neighbour.arp_dev, sizeof neighbour.arp_dev - 1);
  check(::ioctl(control.get(), SIOCSARP, &neighbour), "add the neighbour of " + device);
}

void route_everything_through(const NetworkInterface& peer) {
  const sockaddr anywhere{.sa_family = AF_INET};
  rtentry route{.rt_dst = anywhere,
                .rt_gateway = generic(peer.endpoint()),
                .rt_genmask = anywhere,
                .rt_flags = RTF_UP | RTF_GATEWAY};
  check(::ioctl(control_socket().get(), SIOCADDRT, &route), "add the default route");
}

void bring_up_as_default_route(std::string device, const sockaddr_in& address) {
  const Fd control = control_socket();
  ifreq request = request_for(device);
  request.ifr_addr = generic(address);
  check(::ioctl(control.get(), SIOCSIFADDR, &request), "set the address of " + device);
  set_up(control, device);
  const sockaddr anywhere{.sa_family = AF_INET};
  rtentry route{.rt_dst = anywhere, .rt_genmask = anywhere, .rt_flags = RTF_UP, .rt_dev = device.data()};
  check(::ioctl(control.get(), SIOCADDRT, &route), "add the default route");
}

}  // namespace airlock
