// Every egress decision is made here, from a sandbox's policy and the operator's limits. The gateway asks at
// each stage: for a DNS name, a connection, an HTTP request, and the address that it is about to dial.
//
// The functions are pure. They do no I/O and keep no state, so they can be tested exhaustively without a
// network.
//
// The default is to deny. Traffic must be allowed by both the sandbox's policy and the operator's ceiling,
// and only the operator can open special-use addresses such as private ranges.
//
// A request whose path could match different rules on different servers is refused. Every refusal has a
// stable reason code and an explanation.
#pragma once

#include "policy/policy.h"
#include "policy/traffic.h"

namespace airlock::policy {

// The reason codes for refusals. They appear in the audit log and in responses, so they must never change.
namespace reason {
inline constexpr std::string_view kNotAllowed = "not_allowed";
inline constexpr std::string_view kDenied = "denied";
inline constexpr std::string_view kCeiling = "ceiling";
inline constexpr std::string_view kSpecialAddress = "special_address";
inline constexpr std::string_view kAmbiguousPath = "ambiguous_path";
inline constexpr std::string_view kCredential = "credential";
inline constexpr std::string_view kHostMismatch = "host_mismatch";
inline constexpr std::string_view kMalformed = "malformed";
inline constexpr std::string_view kTunnel = "tunnel";
inline constexpr std::string_view kLimit = "limit";
inline constexpr std::string_view kRevoked = "revoked";
inline constexpr std::string_view kUpstream = "upstream";
}  // namespace reason

struct Decision {
  InspectionMode handling = InspectionMode::refuse;
  // Set for a refusal.
  std::string_view reason;
  // Says which rule decided.
  std::string why;
  bool require_credential = false;

  [[nodiscard]] bool allowed() const { return handling != InspectionMode::refuse; }
};

inline Decision refusal(std::string_view reason, std::string why) {
  return {InspectionMode::refuse, reason, std::move(why)};
}

struct Rules {
  Policy sandbox;
  // The operator's policy, which no sandbox may exceed.
  Policy ceiling = Policy::open();
  // The special-use addresses that the operator has opened.
  std::vector<Range> opened;

  void drop_lapsed_rules(Time now);
  [[nodiscard]] Time next_lapse() const { return std::min(sandbox.next_lapse(), ceiling.next_lapse()); }

  // Whether any port of that host is allowed, in which case its name may be looked up.
  [[nodiscard]] Decision decide_name(const Host& host) const;
  [[nodiscard]] Decision decide_flow(const Destination& destination) const;
  // `path` has no query.
  [[nodiscard]] Decision decide_request(const Destination& destination, const std::string& method,
                                        const std::string& path) const;
  // All the checks that are possible without resolving a name or knowing the host's own addresses.
  [[nodiscard]] Decision decide(const Traffic& traffic) const;
  // Whether the traffic is held for a question. Only traffic that a yes would let through is.
  [[nodiscard]] bool would_ask(const Traffic& traffic) const;
  // The rules for traffic that the user has approved once. Deny rules and the operator's limits still apply.
  [[nodiscard]] Rules after_approval() const;
  // Whether any rule for the destination names methods or paths, or a question about it would.
  [[nodiscard]] bool tells_requests_apart(const Destination& destination) const;
  // Whether a rule names the address, by itself or in a range no wider than /8. Wider ranges are how a policy
  // says "the whole internet".
  [[nodiscard]] bool names_address(const Address& address) const;
  // Checks the address that is about to be dialed for an allowed destination.
  [[nodiscard]] Decision decide_address(const Destination& destination, const Address& address,
                                        const std::vector<Address>& own_addresses) const;
  // The rules for reaching a sandbox's own proxy. The operator's limits apply to it, but the sandbox's policy
  // does not.
  [[nodiscard]] Rules for_proxy() const { return {Policy::open(), ceiling, opened}; }
};

}  // namespace airlock::policy
