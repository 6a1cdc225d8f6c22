// Finds the listening sockets in a guest's /proc/net/tcp or /proc/net/tcp6, any byte of which may be forged.
#pragma once

#include <cstdint>
#include <set>
#include <string>

namespace airlock::control {

struct ListeningPort {
  std::uint16_t port = 0;
  // An IPv4 or IPv6 address, as the host has formatted it.
  std::string address;

  auto operator<=>(const ListeningPort&) const = default;
};

inline constexpr size_t kMaxListeningSockets = 4096;

class TcpTableParser {
 public:
  // Takes the next part of the file, and returns false once the rest is not needed: the kernel lists every
  // listener before any connection. Throws for a malformed line, and for more than kMaxListeningSockets.
  bool feed(std::string_view bytes);
  // Throws if the file has ended within a line.
  [[nodiscard]] std::set<ListeningPort> finish() const;

 private:
  bool take_line(std::string_view line);

  std::string partial_line_;
  size_t lines_ = 0;
  std::set<ListeningPort> ports_;
};

}  // namespace airlock::control
