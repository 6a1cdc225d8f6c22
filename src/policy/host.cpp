#include "policy/host.h"

#include <idn2.h>

#include <algorithm>

#include "base/scope_guard.h"
#include "base/text.h"

namespace airlock::policy {
namespace {

bool is_label(std::string_view label) {
  return !label.empty() && label.size() <= 63 && !label.starts_with('-') && !label.ends_with('-') &&
         label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == std::string_view::npos;
}

// inet_aton and browsers read 2130706433, 0x7f.1 and 127.1 as addresses.
bool looks_numeric(std::string_view last_label) {
  const bool hexadecimal = last_label.starts_with("0x");
  return last_label.find_first_not_of(hexadecimal ? "0123456789abcdef" : "0123456789", hexadecimal ? 2 : 0) ==
         std::string_view::npos;
}

}  // namespace

std::optional<Hostname> Hostname::parse(std::string_view text) {
  if (text.ends_with('.')) text.remove_suffix(1);
  std::string name = lower_case(text);
  const auto labels = split(name, '.');
  if (name.size() > 253 || !std::ranges::all_of(labels, is_label) || looks_numeric(labels.back()))
    return std::nullopt;
  return Hostname(std::move(name));
}

std::optional<Hostname> Hostname::parse_typed(std::string_view text) {
  const bool ascii = std::ranges::all_of(text, [](char c) { return static_cast<unsigned char>(c) < 0x80; });
  if (ascii || text.find('\0') != std::string_view::npos) return parse(text);
  char* encoded = nullptr;
  const ScopeGuard release([&] { ::idn2_free(encoded); });
  if (::idn2_to_ascii_8z(std::string(text).c_str(), &encoded, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL) !=
      IDN2_OK) {
    return std::nullopt;
  }
  return parse(encoded);
}

bool Hostname::is_below(const Hostname& parent) const { return text_.ends_with("." + parent.text_); }

std::optional<Host> parse_host(std::string_view text) {
  if (const auto address = Address::parse(text)) return *address;
  if (const auto name = Hostname::parse(text)) return *name;
  return std::nullopt;
}

std::optional<Address> address_without_lookup(const Host& host) {
  if (const auto* literal = std::get_if<Address>(&host)) return *literal;
  const std::string name = text_of(host);
  return name == "localhost" || name.ends_with(".localhost") ? Address::parse("127.0.0.1") : std::nullopt;
}

std::string text_of(const Host& host) {
  return std::visit([](const auto& each) { return std::string(each.text()); }, host);
}

std::optional<Destination> Destination::parse(std::string_view authority, std::uint16_t usual_port) {
  const bool bracketed = authority.starts_with('[');
  const size_t end = bracketed ? authority.find(']') + 1 : std::min(authority.find(':'), authority.size());
  if (end == 0) return std::nullopt;
  const std::string_view host_text = bracketed ? authority.substr(1, end - 2) : authority.substr(0, end);
  const std::string_view rest = authority.substr(end);
  const auto host = parse_host(host_text);
  if (!host || bracketed != (host_text.find(':') != std::string_view::npos)) return std::nullopt;
  if (rest.empty()) return Destination{*host, usual_port};
  const auto port = parse_number<std::uint16_t>(rest.substr(1));
  if (rest[0] != ':' || !port || *port == 0) return std::nullopt;
  return Destination{*host, *port};
}

std::string Destination::text() const {
  const std::string name = text_of(host);
  return (name.find(':') == std::string::npos ? name : "[" + name + "]") + ":" + std::to_string(port);
}

std::optional<HostPattern> HostPattern::parse(std::string_view typed) {
  HostPattern pattern;
  pattern.range_ = Range::parse(typed);
  pattern.wildcard_ = typed == "*" || typed.starts_with("*.");
  if (pattern.range_ || typed == "*") return pattern;
  pattern.name_ = Hostname::parse_typed(pattern.wildcard_ ? typed.substr(2) : typed);
  return pattern.name_ ? std::optional(pattern) : std::nullopt;
}

bool HostPattern::matches(const Host& host) const {
  if (const auto* address = std::get_if<Address>(&host)) return range_ && range_->contains(*address);
  const auto& name = std::get<Hostname>(host);
  if (!name_) return wildcard_;
  return wildcard_ ? name.is_below(*name_) : name == *name_;
}

bool HostPattern::overlaps(const HostPattern& other) const {
  if (names_addresses() || other.names_addresses()) return names_addresses() == other.names_addresses();
  if (!name_ || !other.name_) return true;
  return (name_ == other.name_ && wildcard_ == other.wildcard_) ||
         (wildcard_ && other.name_->is_below(*name_)) || (other.wildcard_ && name_->is_below(*other.name_));
}

bool HostPattern::contains(const HostPattern& other) const {
  if (range_ || other.range_) return range_ && other.range_ && range_->contains(*other.range_);
  if (!name_ || !other.name_) return !name_;
  return (name_ == other.name_ && wildcard_ == other.wildcard_) ||
         (wildcard_ && other.name_->is_below(*name_));
}

size_t HostPattern::closeness() const {
  if (!wildcard_) return SIZE_MAX;
  return name_ ? name_->text().size() : 0;
}

}  // namespace airlock::policy
