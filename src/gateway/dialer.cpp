#include "gateway/dialer.h"

#include <fmt/format.h>
#include <ifaddrs.h>

#include <cstring>

#include "async/tcp.h"
#include "base/scope_guard.h"
#include "gateway/tls_socket.h"
#include "gateway/tunnel.h"
#include "policy/document.h"

namespace airlock::gateway {
namespace {

using policy::Address;

constexpr Duration kConnectLimit = 10s;
constexpr Duration kTunnelLimit = 30s;
constexpr size_t kMaxTries = 4;

// Read on each call, because a host's addresses can change.
std::vector<Address> own_addresses() {
  ifaddrs* list = nullptr;
  check(::getifaddrs(&list), "list the host's addresses");
  const ScopeGuard release([&] { ::freeifaddrs(list); });
  std::vector<Address> addresses;
  for (const ifaddrs* each = list; each != nullptr; each = each->ifa_next) {
    if (const auto address = Address::of_socket(each->ifa_addr)) addresses.push_back(*address);
  }
  return addresses;
}

Task<Dialer::Socket> connect_to(Address address, std::uint16_t port) {
  const std::string text = Destination{address, port}.text();
  co_return co_await async::with_timeout(kConnectLimit, "connecting to " + text,
                                         async::connect(async::Endpoint::parse(text)));
}

// Tries the addresses in order, and returns the first connection that succeeds.
Task<Dialer::Socket> connect_to_one(std::vector<Address> addresses,
                                    std::function<Task<Dialer::Socket>(Address)> connect) {
  Error last(ErrorCode::not_found, "the name has no address");
  for (size_t i = 0; i < std::min(addresses.size(), kMaxTries); ++i) {
    try {
      co_return co_await connect(addresses[i]);
    } catch (const Refused&) {
      throw;
    } catch (const Error& error) {
      // The first error is the most useful, because later addresses are often IPv6 on a host without it.
      if (i == 0) last = error;
    }
  }
  throw Error(last);
}

std::string own_proxy_of(const GatewayConfig& config) {
  const auto& proxy = config.rules.sandbox.proxy;
  if (!proxy) return "";
  return proxy->address.text() +
         (proxy->tls ? fmt::format(" TLS {} {}", proxy->tls->server_name, proxy->tls->ca_pem) : "");
}

Task<Dialer::Socket> start_tls(Dialer::Socket plain, policy::Proxy::Tls wanted, std::string host,
                               const egress::Settings& settings) {
  auto socket = std::make_unique<TlsSocket>(
      std::move(plain), wanted.ca_pem.empty() ? tls::ClientContext(settings.upstream_ca_pem())
                                              : tls::ClientContext(tls::TrustOnly{wanted.ca_pem}));
  co_await async::with_timeout(kTunnelLimit, "the sandbox's proxy",
                               socket->connect(wanted.server_name.empty() ? host : wanted.server_name));
  co_return socket;
}

}  // namespace

void check_unresolved(const policy::Rules& rules, Route& route) {
  if (const auto address = address_without_lookup(route.destination.host)) route.address = address;
  if (route.address) require(rules.decide_address(route.destination, *route.address, own_addresses()));
}

dns::Resolver resolver_for(const egress::Settings& settings) {
  return dns::Resolver(fmt::format("{}", fmt::join(settings.dns_servers(), ",")));
}

Dialer::Dialer(const egress::Settings& settings, const std::shared_ptr<const GatewayConfig>& config,
               BestEffortResolver& best_effort_resolver)
    : settings_(settings),
      config_(config),
      resolver_(resolver_for(settings)),
      best_effort_resolver_(best_effort_resolver) {
  if (!settings.has_proxy()) return;
  const egress::Proxy& proxy = settings.proxy();
  const auto address = Destination::parse(proxy.address(), 0);
  if (!address) throw Error(ErrorCode::internal, "the proxy's address is malformed");
  proxy_ = {proxy.socks5() ? policy::Proxy::Protocol::socks5 : policy::Proxy::Protocol::http_connect,
            *address, proxy.username(), Secret(proxy.password())};
  for (const std::string& host : proxy.bypass()) bypass_.push_back(policy::require_host_pattern(host));
}

bool Dialer::through_operator_proxy(const policy::Host& host) const {
  return proxy_ && !any_matches(bypass_, host);
}

bool Dialer::resolves_elsewhere(const policy::Host& host) const {
  return config_->rules.sandbox.proxy || (through_operator_proxy(host) && !settings_.proxy().resolve_first());
}

bool Dialer::is_direct(const policy::Host& host) const {
  return !config_->rules.sandbox.proxy && !through_operator_proxy(host);
}

Task<bool> Dialer::would_dial_again(Route route) const {
  const std::vector<Address> addresses = co_await addresses_of(route.destination.host);
  co_return route.address&& std::ranges::count(addresses, *route.address) > 0 &&
      config_->rules.decide_address(route.destination, *route.address, own_addresses()).allowed();
}

const policy::Proxy* Dialer::forward_proxy_for(const Destination& destination) const {
  const bool applies = proxy_ && proxy_->protocol == policy::Proxy::Protocol::http_connect &&
                       !config_->rules.sandbox.proxy && resolves_elsewhere(destination.host);
  return applies ? &*proxy_ : nullptr;
}

Task<std::vector<Address>> Dialer::addresses_of(policy::Host host) const {
  if (const auto* address = std::get_if<Address>(&host)) co_return std::vector{*address};
  co_return co_await resolver_.addresses_of(std::get<policy::Hostname>(host));
}

// The operator chose this proxy, so its address is not checked.
Task<Dialer::Socket> Dialer::reach_operator_proxy() {
  if (!proxy_) throw Error(ErrorCode::internal, "there is no proxy");
  const Destination proxy = proxy_->address;
  co_return co_await connect_to_one(co_await addresses_of(proxy.host),
                                    [&](Address address) { return connect_to(address, proxy.port); });
}

// The proxy chooses among the addresses, so every one of them must be allowed.
Task<> Dialer::check_for_operator_proxy(const policy::Rules& rules, Route& route) const {
  check_unresolved(rules, route);
  const auto* name = std::get_if<policy::Hostname>(&route.destination.host);
  const auto& exempt = settings_.proxy().operator_hosts();
  if (route.address || name == nullptr || std::ranges::count(exempt, name->text()) > 0) co_return;
  const std::vector<Address> addresses = co_await best_effort_resolver_.addresses_of(*name);
  if (addresses.empty()) co_return;
  const auto own = own_addresses();
  for (const Address& address : addresses) require(rules.decide_address(route.destination, address, own));
  route.address = addresses.front();
}

Task<Dialer::Socket> Dialer::dial_forward_proxy(Route& route) {
  const auto config = config_;
  co_await check_for_operator_proxy(config->rules, route);
  route.via = "";
  require(recheck(*config_, route));
  co_return co_await reach_operator_proxy();
}

Task<Dialer::Socket> Dialer::reach(const policy::Rules& rules, Route& route) {
  const Destination& destination = route.destination;
  const auto tunnel_to = [this](Destination target) -> Task<Socket> {
    Socket socket = co_await reach_operator_proxy();
    if (proxy_)
      co_await async::with_timeout(kTunnelLimit, "the proxy", open_tunnel(*socket, *proxy_, target));
    co_return socket;
  };
  const bool proxied = through_operator_proxy(destination.host);
  if (proxied && !settings_.proxy().resolve_first()) {
    co_await check_for_operator_proxy(rules, route);
    co_return co_await tunnel_to(destination);
  }

  std::vector<Address> addresses = co_await addresses_of(destination.host);
  const auto own = own_addresses();
  const auto refused = [&](const Address& address) {
    return !rules.decide_address(destination, address, own).allowed();
  };
  if (!addresses.empty() && std::ranges::all_of(addresses, refused))
    require(rules.decide_address(destination, addresses[0], own));
  std::erase_if(addresses, refused);
  co_return co_await connect_to_one(addresses, [&](Address address) {
    route.address = address;
    return proxied && through_operator_proxy(address) ? tunnel_to({address, destination.port})
                                                      : connect_to(address, destination.port);
  });
}

Task<Dialer::Socket> Dialer::dial(Route& route) {
  const auto config = config_;
  Socket socket;
  if (const auto& own_proxy = config->rules.sandbox.proxy) {
    check_unresolved(config->rules, route);
    const policy::Rules limits = config->rules.for_proxy();
    Route to_proxy{own_proxy->address};
    require(limits.decide_flow(to_proxy.destination));
    socket = co_await reach(limits, to_proxy);
    if (const auto& tls = own_proxy->tls)
      socket = co_await start_tls(std::move(socket), *tls, text_of(own_proxy->address.host), settings_);
    co_await async::with_timeout(kTunnelLimit, "the sandbox's proxy",
                                 open_tunnel(*socket, *own_proxy, route.destination));
  } else {
    socket = co_await reach(config->rules, route);
  }
  route.via = own_proxy_of(*config);
  // The config may have changed while the route had no address to check against it.
  require(recheck(*config_, route));
  co_return socket;
}

Decision Dialer::recheck(const GatewayConfig& config, const Route& route) {
  if (route.via && route.via != own_proxy_of(config))
    return policy::refusal(reason::kRevoked, "the sandbox's proxy has changed");
  return route.address ? config.rules.decide_address(route.destination, *route.address, {})
                       : Decision{InspectionMode::tcp};
}

}  // namespace airlock::gateway
