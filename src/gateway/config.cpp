#include "gateway/config.h"

#include "policy/document.h"

namespace airlock::gateway {

GatewayConfig GatewayConfig::parse(const egress::Settings& settings, const egress::GatewayConfig& config) {
  GatewayConfig parsed{
      .rules = policy::rules_from(
          boost::json::parse(config.policy_json()),
          {settings.ceiling_json(), {settings.opened_ranges().begin(), settings.opened_ranges().end()}},
          now())};
  for (const egress::StoredSecret& secret : config.secrets()) {
    StoredSecret& stored = parsed.secrets[secret.name()];
    stored.value = Secret(secret.value());
    for (const std::string& host : secret.hosts()) stored.hosts.push_back(policy::require_host_pattern(host));
  }
  return parsed;
}

}  // namespace airlock::gateway
