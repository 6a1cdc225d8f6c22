#include "gateway/config.h"

#include <algorithm>

#include "base/text.h"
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

const std::string& GatewayConfig::secret_for(const std::string& name, const policy::Host& host) const {
  const auto found = secrets.find(name);
  const auto refuse = [&](const char* why) {
    return Refused(reason::kCredential, "the secret " + in_quotes(name) + " " + why);
  };
  if (found == secrets.end()) throw refuse("no longer exists");
  if (!found->second.hosts.empty() && !any_matches(found->second.hosts, host))
    throw refuse("is bound to other hosts");
  const std::string& value = found->second.value.reveal();
  if (std::ranges::any_of(value, [](char c) { return static_cast<unsigned char>(c) < ' '; })) {
    throw refuse("has a control character, which no header can hold");
  }
  return value;
}

}  // namespace airlock::gateway
