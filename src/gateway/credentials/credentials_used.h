// The secrets that one request is given. Every kind of credential reads its values through this, so that the
// request can be ended when one of them is taken away.
#pragma once

#include <set>

#include "gateway/guest_request.h"
#include "policy/secret_parts.h"

namespace airlock::gateway {

class CredentialsUsed {
 public:
  // `config` must outlive this.
  CredentialsUsed(const GatewayConfig& config, policy::Host host, Transport transport)
      : config_(config), host_(std::move(host)), transport_(transport) {}

  [[nodiscard]] const policy::Policy& policy() const { return config_.rules.sandbox; }
  // Whether the grant is for this host, over this transport.
  [[nodiscard]] bool applies(const policy::SecretGrant& grant) const;
  // Null if no rule applies.
  [[nodiscard]] const policy::HeaderRule* header_rule() const;

  // Both throw Refused if the value is missing, is bound to other hosts, or has a control character.
  const std::string& value_of(const std::string& secret);
  const std::string& part_of(const std::string& secret, policy::SecretPart part);
  [[nodiscard]] bool has_part(const std::string& secret, policy::SecretPart part) const {
    return config_.secrets.contains(part_name(part, secret));
  }

  // Refuses if a secret that was used is no longer given to this host. A rotation is no reason to refuse.
  [[nodiscard]] Decision recheck(const GatewayConfig& latest) const;

 private:
  const std::string& use(const std::string& secret, const std::string& stored_as);

  const GatewayConfig& config_;
  policy::Host host_;
  Transport transport_;
  // Each is a secret's name, and the name of the value that was read.
  std::set<std::pair<std::string, std::string>> used_;
};

}  // namespace airlock::gateway
