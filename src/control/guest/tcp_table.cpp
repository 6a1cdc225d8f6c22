#include "control/guest/tcp_table.h"

#include <arpa/inet.h>

#include <array>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace airlock::control {
namespace {

// The kernel's lines have less than 200 bytes.
constexpr size_t kMaxTcpLineBytes = 512;
constexpr unsigned kTcpListenState = 0x0A;

Error malformed_tcp_table() {
  return {ErrorCode::conflict,
          "cannot list the ports: the guest's table of sockets in /proc/net is malformed"};
}

// The kernel prints each 32 bits of the address as a number in the guest's byte order, which is also the
// host's.
std::string address_from_hex(std::string_view digits) {
  constexpr size_t kWordDigits = 8;
  std::array<std::uint32_t, 4> words{};
  if (digits.size() != kWordDigits && digits.size() != words.size() * kWordDigits)
    throw malformed_tcp_table();
  for (size_t index = 0; index * kWordDigits < digits.size(); ++index) {
    const auto word = parse_number<std::uint32_t>(digits.substr(index * kWordDigits, kWordDigits), 16);
    if (!word) throw malformed_tcp_table();
    words.at(index) = *word;
  }
  std::array<char, INET6_ADDRSTRLEN> text{};
  ::inet_ntop(digits.size() == kWordDigits ? AF_INET : AF_INET6, words.data(), text.data(), text.size());
  return text.data();
}

}  // namespace

bool TcpTableParser::feed(std::string_view bytes) {
  for (;;) {
    const size_t end = bytes.find('\n');
    const std::string_view part = bytes.substr(0, end);
    if (partial_line_.size() + part.size() > kMaxTcpLineBytes) throw malformed_tcp_table();
    partial_line_ += part;
    if (end == std::string_view::npos) return true;
    if (!take_line(std::exchange(partial_line_, {}))) return false;
    bytes.remove_prefix(end + 1);
  }
}

std::set<ListeningPort> TcpTableParser::finish() const {
  if (lines_ == 0 || !partial_line_.empty()) throw malformed_tcp_table();
  return ports_;
}

bool TcpTableParser::take_line(std::string_view line) {
  // The slot, the local address, the remote address and the state come first.
  std::vector<std::string_view> fields = split(line, ' ');
  std::erase(fields, "");
  if (fields.size() < 4) throw malformed_tcp_table();
  if (lines_++ == 0) {
    if (fields[1] != "local_address") throw malformed_tcp_table();
    return true;
  }
  const auto [address, port_digits] = split_once(fields[1], ':');
  const auto port = parse_number<std::uint16_t>(port_digits, 16);
  const auto state = parse_number<unsigned>(fields[3], 16);
  if (!port || !state) throw malformed_tcp_table();
  if (*state != kTcpListenState) return false;
  if (*port == 0) throw malformed_tcp_table();
  if (lines_ - 1 > kMaxListeningSockets) {
    throw Error(ErrorCode::conflict, "cannot list the ports: the guest has more than " +
                                         std::to_string(kMaxListeningSockets) + " listening sockets");
  }
  ports_.insert({*port, address_from_hex(address)});
  return true;
}

}  // namespace airlock::control
