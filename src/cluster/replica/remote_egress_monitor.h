// The EgressMonitor of a cluster, which asks the nodes that are connected to this replica.
#pragma once

#include "cluster/replica/remote_node.h"
#include "node/egress/egress_monitor.h"

namespace airlock::cluster {

class RemoteEgressMonitor final : public node::EgressMonitor {
 public:
  explicit RemoteEgressMonitor(std::map<NodeId, RemoteNode>& nodes) : nodes_(nodes) {}

  Task<node::EgressListing> questions(TenantId tenant, std::optional<SandboxId> sandbox) override;
  Task<node::EgressListing> blocked(TenantId tenant) override;
  Task<> answer(NodeId node, SandboxId sandbox, std::string question, bool approve_once) override;
  Task<policy::OperatorLimits> operator_limits(NodeId node) override;

 private:
  Task<node::EgressListing> ask_all(wire::Call call);

  std::map<NodeId, RemoteNode>& nodes_;
};

}  // namespace airlock::cluster
