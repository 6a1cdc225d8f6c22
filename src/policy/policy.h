// What a sandbox may reach, and which credentials are added to its requests. A default-constructed Policy
// denies everything.
#pragma once

#include <map>
#include <vector>

#include "base/clock.h"
#include "base/secret.h"
#include "policy/traffic.h"

namespace airlock::policy {

// How much of a connection the gateway inspects, from most to least.
enum class InspectionMode : std::uint8_t {
  refuse,
  inspect,      // TLS is terminated, and each HTTP request is checked.
  passthrough,  // Only the name in the TLS ClientHello is checked.
  tcp,          // Only the destination is checked.
};

// As a policy document writes it.
std::string_view name_of(InspectionMode mode);

struct Rule {
  // The rule as it was written, for explanations.
  std::string text;
  HostPattern host;
  // For these three, empty means any.
  std::vector<std::uint16_t> ports;
  std::vector<std::string> methods;
  std::vector<std::string> paths;
  InspectionMode handling = InspectionMode::inspect;
  // A request must carry a credential that the gateway added, and no other.
  bool require_credential = false;
  // When an allow rule lapses. Whoever holds the policy must then call drop_lapsed_rules().
  Time until = Time::max();

  [[nodiscard]] bool covers(const Destination& destination) const;
  [[nodiscard]] bool covers_method(const std::string& method) const;
  [[nodiscard]] bool depends_on_request() const { return !methods.empty() || !paths.empty(); }
};

// A gateway gets an identity token as a secret, under this prefix and the token's name.
inline constexpr std::string_view kIdentityPrefix = "identity:";
// A reference that starts with this is random, and is not the secret's name.
inline constexpr std::string_view kRandomReferencePrefix = "v2.";

// Text in which ${e2b.secrets.NAME} stands for a stored secret, and ${e2b.identity.tokens.NAME} for an
// identity token.
struct HeaderValue {
  // Has one more item than `secrets`. The value is literal, secret, literal and so on.
  std::vector<Secret> literals;
  std::vector<std::string> secrets;
};

struct HeaderRule {
  HostPattern host;
  std::vector<std::pair<std::string, HeaderValue>> headers;
  bool plain_http = false;
};

// What an AWS key may sign. "*" stands for every service, or every region.
struct AwsScope {
  std::vector<std::string> services;
  std::vector<std::string> regions;
  bool allows_new_credentials = false;
};

// A stored secret that the guest refers to by a placeholder.
struct SecretGrant {
  std::string variable;
  std::string secret;
  std::string placeholder;
  std::vector<HostPattern> hosts;
  // The lower-case names of additional headers in which the placeholder is swapped.
  std::vector<std::string> headers;
  bool plain_http = false;
  // The query parameters in which it is swapped, and a path prefix with {} in its place. If either is set,
  // the usual authentication headers are not.
  std::vector<std::string> query;
  std::string path;
  // Set for an AWS key. The placeholder is then the id of a dummy key.
  std::optional<AwsScope> aws;
  // Where a client would renew this access token.
  std::optional<Traffic> token_endpoint;
};

struct Proxy {
  enum class Protocol : bool { http_connect, socks5 };

  Protocol protocol;
  Destination address;
  std::string username;
  Secret password;

  struct Tls {
    // Empty for the host of `address`.
    std::string server_name;
    // Empty to trust the system's CAs.
    std::string ca_pem;
  };

  std::optional<Tls> tls;
};

struct Policy {
  bool allow_by_default = false;
  // Decides when an allow rule and a deny rule both match. In E2B, the allow rule wins.
  bool allow_wins = false;
  // Traffic that no rule covers is held for up to `ask_timeout`, while the user is asked.
  bool asks = false;
  std::chrono::milliseconds ask_timeout = std::chrono::minutes(2);
  std::vector<Rule> allow;
  std::vector<Rule> deny;
  std::vector<HeaderRule> header_rules;
  std::vector<SecretGrant> grants;
  std::optional<Proxy> proxy;
  // The audience of each identity token, by its name.
  std::map<std::string, std::string> identity_tokens;

  static Policy open() { return {.allow_by_default = true}; }

  void drop_lapsed_rules(Time now);
  // Time::max() if no rule has a limit.
  [[nodiscard]] Time next_lapse() const;

  // Returns the most specific matching rule, if any. Rules are never merged.
  [[nodiscard]] const HeaderRule* header_rule_for(const Host& host) const;
  [[nodiscard]] bool has_credentials_for(const Destination& destination) const;
  [[nodiscard]] bool has_token_endpoint_at(const Destination& destination) const;
  // The stored secrets that it refers to.
  [[nodiscard]] std::vector<std::string> secret_names() const;
};

bool any_matches(const std::vector<HostPattern>& patterns, const Host& host);

}  // namespace airlock::policy
