// The Fleet of a server that runs its sandboxes itself.
#pragma once

#include "control/fleet/fleet.h"
#include "node/local_node.h"

namespace airlock::control {

class SingleHostFleet final : public Fleet {
 public:
  SingleHostFleet(NodeId id, node::LocalNode& node)
      : place_{std::move(id), node.vm_environment().driver.traits().name}, node_(node) {}

  Task<> require_ready() override { return node_.require_ready(); }
  void require_region(const std::string& region) const override;

  Task<Placement> choose(PlacementRequest /*wish*/) override { co_return place_; }
  node::Node& node(const NodeId& /*id*/) override { return node_; }
  std::uint64_t connection_generation(const NodeId& /*id*/) override { return 1; }
  Task<VmEvent> watch(WatchedVm watched) override;

  node::VolumeHost& volumes() override { return node_.volumes(); }
  node::EgressMonitor& egress_monitor() override { return node_.egress_monitor(); }

  Task<> preserve(NodeId /*node*/, TenantId /*tenant*/, SnapshotId /*id*/, std::string /*region*/) override {
    co_return;
  }
  Task<> discard(NodeId /*node*/, SnapshotId id) override { return node_.discard(std::move(id)); }
  Task<std::uint64_t> bytes_stored(TenantId /*tenant*/, node::TenantArtifacts artifacts) override {
    return node_.bytes_stored(std::move(artifacts));
  }
  [[nodiscard]] node::StorageReport storage_report() const override { return node_.storage_report(); }
  void limit_storage(node::TenantBytes limits) override { node_.limit_storage(std::move(limits)); }
  Task<> close_pools_except(std::set<Digest> disks) override {
    return node_.close_pools_except(std::move(disks));
  }
  Task<std::vector<node::EgressDecision>> decisions() override { return node_.decisions(); }

  [[nodiscard]] std::vector<NodeReport> nodes() const override;
  Task<std::map<NodeId, DiskSpace>> disk_space() override;
  Task<> set_draining(std::string name_or_id, bool draining) override;

 private:
  Placement place_;
  node::LocalNode& node_;
};

}  // namespace airlock::control
