// Host names are parsed once, so the value that is matched against a rule is the same value that is resolved
// and dialed.
#pragma once

#include <variant>

#include "policy/address.h"

namespace airlock::policy {

// Lower-case ASCII labels with no trailing dot. It never has a form that a resolver could read as an address.
class Hostname {
 public:
  // Parses a name from a protocol: ASCII only, in any case, with at most one trailing dot.
  static std::optional<Hostname> parse(std::string_view text);
  // Parses a name that a person typed, which may also be Unicode.
  static std::optional<Hostname> parse_typed(std::string_view text);

  [[nodiscard]] const std::string& text() const { return text_; }
  // Whether this is a subdomain of `parent`, at any depth. A name is not below itself.
  [[nodiscard]] bool is_below(const Hostname& parent) const;
  auto operator<=>(const Hostname&) const = default;

 private:
  explicit Hostname(std::string text) : text_(std::move(text)) {}

  std::string text_;
};

using Host = std::variant<Hostname, Address>;

std::optional<Host> parse_host(std::string_view text);
// The address of a literal, or of a name under localhost.
std::optional<Address> address_without_lookup(const Host& host);
// An IPv6 address is returned without brackets.
std::string text_of(const Host& host);

inline bool is_web_port(std::uint16_t port) { return port == 80 || port == 443; }

struct Destination {
  Host host;
  std::uint16_t port;

  // Parses "host" or "host:port", as in a Host header. Anything else, such as a user name, makes it invalid.
  static std::optional<Destination> parse(std::string_view authority, std::uint16_t usual_port);

  [[nodiscard]] std::string text() const;
  bool operator==(const Destination&) const = default;
};

// What a rule names: a host, "*.suffix", "*" for every name, or a range of addresses.
class HostPattern {
 public:
  static std::optional<HostPattern> parse(std::string_view typed);

  [[nodiscard]] bool matches(const Host& host) const;
  [[nodiscard]] bool names_addresses() const { return range_.has_value(); }
  [[nodiscard]] const std::optional<Range>& range() const { return range_; }
  [[nodiscard]] bool is_every_name() const { return wildcard_ && !name_; }
  [[nodiscard]] std::optional<Hostname> exact_name() const { return wildcard_ ? std::nullopt : name_; }
  // Whether some host matches both patterns.
  [[nodiscard]] bool overlaps(const HostPattern& other) const;
  // Whether every host that matches `other` matches this too.
  [[nodiscard]] bool contains(const HostPattern& other) const;
  // Of two patterns that match a name, the more specific has the greater value.
  [[nodiscard]] size_t closeness() const;

 private:
  std::optional<Hostname> name_;
  bool wildcard_ = false;
  std::optional<Range> range_;
};

}  // namespace airlock::policy
