// The policy and secrets that the gateway enforces. A config is immutable, and an update replaces all of it.
#pragma once

#include <map>

#include "base/error.h"
#include "gateway/redactor.h"
#include "policy/decide.h"
#include "proto/gateway.pb.h"

namespace airlock::gateway {

using policy::Decision;
using policy::Destination;
using policy::InspectionMode;
using policy::Traffic;
namespace reason = policy::reason;

struct StoredSecret {
  Secret value;
  // If this is not empty, the secret is sent to no other host, whatever a rule says.
  std::vector<policy::HostPattern> hosts;
};

struct GatewayConfig {
  policy::Rules rules;
  std::map<std::string, StoredSecret> secrets;
  // A cache for redactor_for(), by host.
  mutable std::map<std::string, Redactor> redactors;

  static GatewayConfig parse(const egress::Settings& settings, const egress::GatewayConfig& config);
};

// A refusal, thrown to the code that can report it to the guest.
class Refused : public Error {
 public:
  explicit Refused(Decision decision)
      : Error(ErrorCode::permission_denied, decision.why), decision_(std::move(decision)) {}
  Refused(std::string_view reason, std::string why) : Refused(policy::refusal(reason, std::move(why))) {}

  [[nodiscard]] const Decision& decision() const { return decision_; }

 private:
  Decision decision_;
};

// Returns the decision if it allows the traffic, and throws Refused otherwise.
inline Decision require(Decision decision) {
  if (!decision.allowed()) throw Refused(std::move(decision));
  return decision;
}

}  // namespace airlock::gateway
