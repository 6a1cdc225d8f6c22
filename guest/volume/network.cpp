#include "guest/volume/network.h"

#include <net/if.h>
#include <sched.h>

// After net/if.h, which defines some of the same names.
#include <linux/if_link.h>
#include <linux/rtnetlink.h>

#include <cstring>

#include "base/error.h"
#include "base/guest_network.h"

namespace airlock::guest::volume {
namespace {

constexpr const char* kServerDevice = "nfs0";

template <class Value>
std::string raw_bytes(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string netlink_attribute(unsigned short type, const std::string& payload) {
  std::string bytes =
      raw_bytes(rtattr{static_cast<unsigned short>(RTA_LENGTH(payload.size())), type}) + payload;
  bytes.resize(RTA_ALIGN(bytes.size()));
  return bytes;
}

// `netlink` belongs to the parent's namespace. In L3 mode, the parent's routes carry the packets.
void add_ipvlan(const Fd& netlink, unsigned parent, const Fd& network) {
  const std::string mode = netlink_attribute(IFLA_IPVLAN_MODE, raw_bytes(std::uint16_t{IPVLAN_MODE_L3}));
  const std::string body = raw_bytes(ifinfomsg{}) +
                           netlink_attribute(IFLA_IFNAME, std::string(kServerDevice) + '\0') +
                           netlink_attribute(IFLA_LINK, raw_bytes(parent)) +
                           netlink_attribute(IFLA_NET_NS_FD, raw_bytes(network.get())) +
                           netlink_attribute(IFLA_LINKINFO, netlink_attribute(IFLA_INFO_KIND, "ipvlan") +
                                                                netlink_attribute(IFLA_INFO_DATA, mode));
  const nlmsghdr header{.nlmsg_len = static_cast<std::uint32_t>(NLMSG_LENGTH(body.size())),
                        .nlmsg_type = RTM_NEWLINK,
                        .nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE | NLM_F_EXCL};
  const char* action = "add a link for an NFS server";
  write_all(netlink.get(), raw_bytes(header) + body, action);
  struct {
    nlmsghdr header;
    nlmsgerr result;
  } reply{};
  check(::recv(netlink.get(), &reply, sizeof reply, 0), action);
  if (reply.result.error != 0) throw os_error(action, -reply.result.error);
}

}  // namespace

void enter_server_network(std::uint16_t number) {
  const Fd netlink(check(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE), "open a socket"));
  const unsigned parent = ::if_nametoindex(kGuestEnd.device);
  check(::unshare(CLONE_NEWNET), "make a network namespace");
  add_ipvlan(netlink, parent, Fd::open("/proc/thread-self/ns/net", O_RDONLY));
  // The server looks for rpcbind there, and gives up at once if it is refused.
  bring_up_loopback();
  bring_up_as_default_route(kServerDevice, nfs_server_endpoint(number));
}

}  // namespace airlock::guest::volume
