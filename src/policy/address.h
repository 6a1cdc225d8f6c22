// IP addresses and ranges. An IPv4 address and its IPv4-mapped IPv6 form are the same value, so no rule can
// treat them differently.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

struct sockaddr;

namespace airlock::policy {

class Address {
 public:
  using Bytes = std::array<std::uint8_t, 16>;

  explicit Address(const Bytes& bytes) : bytes_(bytes) {}
  static Address v4(std::uint32_t number);
  // Accepts four decimal numbers, or IPv6. Octal, hexadecimal and short forms are rejected.
  static std::optional<Address> parse(std::string_view text);
  // Returns nothing for a null pointer or another address family.
  static std::optional<Address> of_socket(const sockaddr* address);

  [[nodiscard]] bool is_v4() const;
  // The last 32 bits.
  [[nodiscard]] std::uint32_t number() const;
  [[nodiscard]] const Bytes& bytes() const { return bytes_; }
  [[nodiscard]] std::string text() const;
  auto operator<=>(const Address&) const = default;

 private:
  Bytes bytes_;
};

class Range {
 public:
  // Accepts "10.0.0.0/8" or a single address. Bits beyond the prefix are ignored.
  static std::optional<Range> parse(std::string_view text);

  [[nodiscard]] bool contains(const Address& address) const;
  [[nodiscard]] bool contains(const Range& other) const {
    return bits_ <= other.bits_ && contains(other.first_);
  }
  [[nodiscard]] unsigned prefix_length() const { return bits_ - (first_.is_v4() ? 96 : 0); }
  // Whether this is 0.0.0.0/0 or ::/0.
  [[nodiscard]] bool is_everything() const { return prefix_length() == 0; }

 private:
  Range(Address first, unsigned bits) : first_(first), bits_(bits) {}

  Address first_;
  unsigned bits_;
};

// Returns "loopback", "private" and so on, for an address that is not a single host on the public internet.
std::optional<std::string_view> special_use(const Address& address);

}  // namespace airlock::policy
