#include "gateway/filters/authorize.h"

namespace airlock::gateway {
namespace {

Decision decide(const GatewayConfig& config, const NormalizedRequest& request, Approval approval) {
  return decide_with(approval, config.rules, [&](const policy::Rules& rules) {
    return rules.decide_request(request.destination, request.request.method, request.path());
  });
}

}  // namespace

Decision authorize(const GatewayConfig& config, const NormalizedRequest& request, Approval approval) {
  return require(decide(config, request, approval));
}

Decision reauthorize(const GatewayConfig& config, const NormalizedRequest& request, Approval approval,
                     const Decision& original, const Route& route) {
  const Decision decision = decide(config, request, approval);
  if (decision.require_credential && !original.require_credential)
    return policy::refusal(reason::kCredential, "a credential is required");
  return decision.allowed() ? Dialer::recheck(config, route) : decision;
}

}  // namespace airlock::gateway
