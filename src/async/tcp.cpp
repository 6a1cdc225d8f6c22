#include "async/tcp.h"

#include <netdb.h>
#include <netinet/tcp.h>

#include <cstring>

#include "base/scope_guard.h"
#include "base/text.h"

namespace airlock::async {
namespace {

void enable(int socket, int level, int option) {
  const int on = 1;
  check(::setsockopt(socket, level, option, &on, sizeof on), "set a socket option");
}

Fd open_socket(const Endpoint& endpoint) {
  return Fd(check(::socket(endpoint.address()->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0), "open a socket"));
}

}  // namespace

Endpoint::Endpoint(const sockaddr_in& address) : size_(sizeof address) {
  std::memcpy(&storage_, &address, sizeof address);
}

Endpoint Endpoint::parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon == 0 || colon == std::string_view::npos || !parse_number<std::uint16_t>(text.substr(colon + 1))) {
    throw Error(ErrorCode::invalid_argument,
                in_quotes(text) + " is not an address; write it like 127.0.0.1:7700");
  }
  std::string host(text.substr(0, colon));
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const std::string port(text.substr(colon + 1));

  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int failure = ::getaddrinfo(host.c_str(), port.c_str(), &hints, &found); failure != 0) {
    throw Error(ErrorCode::invalid_argument,
                "cannot look up " + in_quotes(host) + ": " + ::gai_strerror(failure));
  }
  const ScopeGuard release([&] { ::freeaddrinfo(found); });
  Endpoint endpoint;
  endpoint.size_ = found->ai_addrlen;
  std::memcpy(&endpoint.storage_, found->ai_addr, found->ai_addrlen);
  return endpoint;
}

Endpoint Endpoint::bound_to(int socket) {
  Endpoint endpoint;
  check(::getsockname(socket, reinterpret_cast<sockaddr*>(&endpoint.storage_), &endpoint.size_),
        "get a socket's address");
  return endpoint;
}

std::pair<std::string, std::string> Endpoint::host_and_port() const {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  ::getnameinfo(address(), size_, host.data(), host.size(), port.data(), port.size(),
                NI_NUMERICHOST | NI_NUMERICSERV);
  return {host.data(), port.data()};
}

std::string Endpoint::text() const {
  const auto [host, port] = host_and_port();
  return (storage_.ss_family == AF_INET6 ? "[" + host + "]" : host) + ":" + port;
}

bool Endpoint::is_loopback() const {
  const std::string host = host_and_port().first;
  return host.starts_with("127.") || host == "::1";
}

Endpoint Endpoint::reachable_locally() const {
  const auto [host, port] = host_and_port();
  if (host == "0.0.0.0") return parse("127.0.0.1:" + port);
  return host == "::" ? parse("[::1]:" + port) : *this;
}

Endpoint Endpoint::peer_of(int socket) {
  Endpoint endpoint;
  check(::getpeername(socket, reinterpret_cast<sockaddr*>(&endpoint.storage_), &endpoint.size_),
        "find a socket's peer");
  return endpoint;
}

std::string Endpoint::host() const {
  constexpr std::string_view kMapped = "::ffff:";
  const std::string host = host_and_port().first;
  return host.starts_with(kMapped) && host.find('.') != std::string::npos ? host.substr(kMapped.size())
                                                                          : host;
}

bool comes_from_this_host(int socket) {
  const Endpoint peer = Endpoint::peer_of(socket);
  return peer.is_loopback() || peer.host() == Endpoint::bound_to(socket).host();
}

Fd listen_on(const Endpoint& endpoint, Fd socket) {
  if (!socket) socket = open_socket(endpoint);
  enable(socket.get(), SOL_SOCKET, SO_REUSEADDR);
  // Accepted sockets inherit these options.
  enable(socket.get(), SOL_SOCKET, SO_KEEPALIVE);
  enable(socket.get(), IPPROTO_TCP, TCP_NODELAY);
  const std::string action = "listen on " + endpoint.text();
  check(::bind(socket.get(), endpoint.address(), endpoint.size()), action);
  check(::listen(socket.get(), SOMAXCONN), action);
  return socket;
}

Task<Fd> accept(Descriptor& listener) {
  for (;;) {
    Fd socket(::accept4(listener.fd(), nullptr, nullptr, SOCK_CLOEXEC));
    if (socket) co_return socket;
    // Any other error concerns a single client, or is a temporary shortage of descriptors.
    co_await (errno == EAGAIN ? listener.readable() : sleep(20ms));
  }
}

Task<> connect(Descriptor& socket, Endpoint endpoint) {
  enable(socket.fd(), IPPROTO_TCP, TCP_NODELAY);
  int failure = ::connect(socket.fd(), endpoint.address(), endpoint.size()) == 0 ? 0 : errno;
  while (failure == EINPROGRESS || failure == EALREADY) {
    co_await socket.writable();
    failure = ::connect(socket.fd(), endpoint.address(), endpoint.size()) == 0 ? 0 : errno;
  }
  if (failure != 0 && failure != EISCONN) throw os_error("connect to " + endpoint.text(), failure);
}

Task<std::unique_ptr<Descriptor>> connect(Endpoint endpoint) {
  auto socket = std::make_unique<Descriptor>(open_socket(endpoint));
  co_await connect(*socket, endpoint);
  co_return socket;
}

}  // namespace airlock::async
