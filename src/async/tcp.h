// TCP addresses, listening and connecting.
#pragma once

#include <netinet/in.h>

#include "async/descriptor.h"

namespace airlock::async {

class Endpoint {
 public:
  explicit Endpoint(const sockaddr_in& address);

  // Parses "127.0.0.1:7700", "[::1]:7700" or "localhost:7700". Resolving a name blocks.
  static Endpoint parse(std::string_view text);
  static Endpoint bound_to(int socket);
  static Endpoint peer_of(int socket);

  [[nodiscard]] std::string text() const;
  // The address without brackets. An IPv4-mapped IPv6 address is written as IPv4.
  [[nodiscard]] std::string host() const;
  [[nodiscard]] bool is_loopback() const;
  // Replaces a wildcard address with loopback.
  [[nodiscard]] Endpoint reachable_locally() const;

  [[nodiscard]] const sockaddr* address() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  [[nodiscard]] socklen_t size() const { return size_; }

 private:
  Endpoint() = default;

  [[nodiscard]] std::pair<std::string, std::string> host_and_port() const;

  sockaddr_storage storage_{};
  socklen_t size_ = sizeof storage_;
};

// `socket`, if given, was created elsewhere, such as in another network namespace.
Fd listen_on(const Endpoint& endpoint, Fd socket = {});
Task<Fd> accept(Descriptor& listener);
bool comes_from_this_host(int socket);

// Connects a socket that was created elsewhere, such as in another network namespace.
Task<> connect(Descriptor& socket, Endpoint endpoint);
Task<std::unique_ptr<Descriptor>> connect(Endpoint endpoint);

}  // namespace airlock::async
