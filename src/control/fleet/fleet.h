// The nodes that sandboxes run on, and the storage of their snapshots. The implementations are
// SingleHostFleet and a cluster's ClusterFleet.
#pragma once

#include "node/egress/egress_monitor.h"
#include "node/node.h"
#include "node/volume/volume_host.h"

namespace airlock::control {

// The id of a node that is not known or has not been chosen yet.
inline NodeId unplaced() { return NodeId::from("unplaced"); }

// What a VM that is about to start needs from its node.
struct PlacementRequest {
  node::VmConfig vm_config;
  // Empty for any region.
  std::string region;
  std::optional<node::SnapshotOrigin> origin;
  // A node that may still have the origin's files.
  std::optional<NodeId> nearby;
  VolumeMounts volumes;
  std::set<NodeId> excluded;
};

struct Placement {
  NodeId node;
  std::string isolation;
};

// Something that has happened to a VM or to its node.
struct VmEvent {
  enum class Kind : std::uint8_t {
    died,
    // The VM ended because its host stopped. Its disk is still there.
    host_stopped,
    // The node has been declared lost, and can no longer run the VM.
    lost,
    draining,
    // The node was unreachable, and may have missed a call.
    reconnected,
  };

  Kind kind;
  std::string ending;
};

struct WatchedVm {
  NodeId node;
  SandboxId sandbox;
  VmId vm;
  // The node's generation when the VM was last known to match its record.
  std::uint64_t connection_generation = 0;
  bool can_migrate = true;
};

struct NodeReport {
  NodeId id;
  std::string name;
  std::string region;
  std::string isolation;
  // "ready", "draining" or "unreachable".
  std::string_view state;
  std::uint64_t memory_mib = 0;
  std::uint64_t used_mib = 0;
  std::uint64_t sandboxes = 0;
  // The VMs that are ready in its pools.
  std::uint64_t pooled_vms = 0;
  // The volumes that it serves, or has yet to store.
  std::uint64_t volumes = 0;
};

// The filesystem of a node's data directory. The disk reserve does not count as free.
struct DiskSpace {
  std::uint64_t total_bytes = 0;
  std::uint64_t free_bytes = 0;
};

class Fleet {
 public:
  Fleet() = default;
  Fleet(const Fleet&) = delete;
  Fleet& operator=(const Fleet&) = delete;
  virtual ~Fleet() = default;

  // Throws, with the cause, if no sandbox could be started however long it waited.
  virtual Task<> require_ready() = 0;
  // Throws unless a sandbox's data can be stored in that region.
  virtual void require_region(const std::string& region) const = 0;

  virtual Task<Placement> choose(PlacementRequest request) = 0;
  virtual node::Node& node(const NodeId& id) = 0;
  // A number that changes each time the node reconnects.
  virtual std::uint64_t connection_generation(const NodeId& id) = 0;
  virtual Task<VmEvent> watch(WatchedVm watched) = 0;

  virtual node::VolumeHost& volumes() = 0;
  virtual node::EgressMonitor& egress_monitor() = 0;

  // Copies a snapshot that the node has captured to storage that outlives the node.
  virtual Task<> preserve(NodeId node, TenantId tenant, SnapshotId id, std::string region) = 0;
  // Removes the files of a snapshot that has no record. Sandboxes that were started from it are not affected.
  virtual Task<> discard(NodeId node, SnapshotId id) = 0;
  virtual Task<std::uint64_t> bytes_stored(TenantId tenant, node::TenantArtifacts artifacts) = 0;
  // Covers all nodes, and may be about a second old.
  [[nodiscard]] virtual node::StorageReport storage_report() const = 0;
  // Sets the most that each tenant's VMs may store in total. A tenant that is left out has no limit.
  virtual void limit_storage(node::TenantBytes limits) = 0;
  // Closes the pools of every disk but these.
  virtual Task<> close_pools_except(std::set<Digest> disks) = 0;

  // Waits for the next egress decisions of any gateway. Only one task may call this.
  virtual Task<std::vector<node::EgressDecision>> decisions() = 0;

  [[nodiscard]] virtual std::vector<NodeReport> nodes() const = 0;
  // Omits the nodes that have not reported their disks.
  virtual Task<std::map<NodeId, DiskSpace>> disk_space() = 0;
  // A draining node gets no new sandboxes, and its sandboxes move to other nodes.
  virtual Task<> set_draining(std::string name_or_id, bool draining) = 0;
};

}  // namespace airlock::control
