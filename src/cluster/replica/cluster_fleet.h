// The Fleet of a cluster: the nodes that are connected to this replica, and placement among them.
#pragma once

#include "cluster/replica/cluster_volumes.h"
#include "cluster/replica/remote_egress_monitor.h"
#include "control/fleet/fleet.h"

namespace airlock::cluster {

class ClusterFleet final : public control::Fleet {
 public:
  // A call waits up to `reconnect_timeout` for an unreachable node, and a placement up to `capacity_wait` for
  // room.
  ClusterFleet(ArtifactStore& artifacts, store::MemberTable& member_table, Duration reconnect_timeout,
               Duration capacity_wait)
      : artifacts_(artifacts),
        member_table_(member_table),
        reconnect_timeout_(reconnect_timeout),
        capacity_wait_(capacity_wait) {}

  // A replica without nodes or a database can still serve many requests, and another replica would do no
  // better.
  Task<> require_ready() override { co_return; }
  void require_region(const std::string& region) const override { std::ignore = artifacts_.store_of(region); }

  Task<control::Placement> choose(control::PlacementRequest request) override;
  RemoteNode& node(const NodeId& id) override {
    return all_.try_emplace(id, id, artifacts_, reconnect_timeout_).first->second;
  }
  std::uint64_t connection_generation(const NodeId& id) override;
  Task<control::VmEvent> watch(control::WatchedVm watched) override;

  ClusterVolumes& volumes() override { return volumes_; }
  node::EgressMonitor& egress_monitor() override { return egress_monitor_; }

  Task<> preserve(NodeId on, TenantId tenant, SnapshotId id, std::string region) override;
  Task<> discard(NodeId on, SnapshotId id) override;
  Task<std::uint64_t> bytes_stored(TenantId tenant, node::TenantArtifacts artifacts) override;
  [[nodiscard]] node::StorageReport storage_report() const override;
  void limit_storage(node::TenantBytes limits) override;
  // A node ends a pool by itself once it has gone unused.
  Task<> close_pools_except(std::set<Digest> /*disks*/) override { co_return; }
  Task<std::vector<node::EgressDecision>> decisions() override;

  [[nodiscard]] std::vector<control::NodeReport> nodes() const override;
  Task<std::map<NodeId, control::DiskSpace>> disk_space() override;
  Task<> set_draining(std::string name_or_id, bool draining) override;

  // A node is never removed from the map, so references to it stay valid.
  std::map<NodeId, RemoteNode>& all() { return all_; }
  [[nodiscard]] Duration reconnect_timeout() const { return reconnect_timeout_; }
  void update_status(RemoteNode& node, NodeConnection& connection, wire::Status status);
  // For each tenant that has VMs on that node: its limit, less what its VMs on other nodes take.
  [[nodiscard]] std::optional<node::TenantBytes> storage_limits_on(const NodeConnection& connection) const;

 private:
  ArtifactStore& artifacts_;
  store::MemberTable& member_table_;
  Duration reconnect_timeout_;
  Duration capacity_wait_;
  std::map<NodeId, RemoteNode> all_;
  RemoteEgressMonitor egress_monitor_{all_};
  ClusterVolumes volumes_{*this, artifacts_};
  // Unset until the limits have been computed. `vm_bytes_` is what each tenant's VMs took at that time, on
  // all nodes.
  std::optional<node::TenantBytes> storage_limits_;
  node::TenantBytes vm_bytes_;
  std::vector<node::EgressDecision> decisions_;
  async::Condition decided_;
};

}  // namespace airlock::cluster
