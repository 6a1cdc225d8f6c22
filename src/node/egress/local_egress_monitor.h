// The EgressMonitor of one host's gateways.
#pragma once

#include "node/egress/egress_monitor.h"
#include "node/egress/gateway_controller.h"

namespace airlock::node {

class LocalEgressMonitor final : public EgressMonitor {
 public:
  using Gateways = std::vector<std::shared_ptr<GatewayController>>;

  // `gateways` returns one for each sandbox.
  LocalEgressMonitor(const egress::Settings& settings, std::function<Gateways()> gateways)
      : settings_(settings), gateways_(std::move(gateways)) {}

  Task<EgressListing> questions(TenantId tenant, std::optional<SandboxId> sandbox) override;
  Task<EgressListing> blocked(TenantId tenant) override;
  Task<> answer(NodeId node, SandboxId sandbox, std::string question, bool approve_once) override;
  Task<policy::OperatorLimits> operator_limits(NodeId /*node*/) override { co_return limits_in(settings_); }

 private:
  [[nodiscard]] Gateways gateways_of(const TenantId& tenant) const;

  const egress::Settings& settings_;
  std::function<Gateways()> gateways_;
};

}  // namespace airlock::node
