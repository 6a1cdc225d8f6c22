// A node runs the VMs of one host. This interface is how the control plane uses one.
//
// Every call is asynchronous and passes no path or descriptor, so a node can equally be on another machine.
//
// The control plane's records are the source of truth. create() and capture() only add to what a node holds.
// reconcile() and adopt() then make the node match the record, whether the operation was committed or not. An
// interrupted operation therefore never destroys the previous state.
//
// Every call that changes a sandbox carries an epoch, and a node refuses an epoch older than the latest that
// it has seen. A delayed call cannot undo a later operation.
//
// A VM belongs to at most one sandbox in its life, and keeps running when the server exits.
#pragma once

#include <memory>
#include <set>

#include "async/stream.h"
#include "base/guest_profile.h"
#include "base/id.h"
#include "base/resources.h"
#include "base/secret.h"
#include "base/variables.h"
#include "base/volume_mount.h"
#include "node/egress/egress_log.h"

namespace airlock::node {

// Everything that determines a VM's contents before it is assigned to a sandbox.
struct VmConfig {
  TenantId tenant;
  Digest disk;
  GuestProfile profile;
  Resources resources;

  auto operator<=>(const VmConfig&) const = default;
};

struct EgressSecret {
  std::string name;
  Secret value;
  std::vector<std::string> hosts;
};

// The config of a sandbox's gateway. None of it enters the guest.
struct EgressSpec {
  // A policy document whose presets have been expanded. The default denies everything.
  Secret policy{"{}"};
  std::vector<EgressSecret> secrets;
  // Who the decisions are attributed to. A build has no sandbox, and the node's own VMs have no tenant.
  std::optional<TenantId> tenant;
  std::optional<SandboxId> sandbox;
  std::optional<KeyId> creator;
};

struct EgressDecision {
  TenantId tenant;
  std::optional<SandboxId> sandbox;
  EgressRecord record;
  // How many records just before this one the gateway had to drop.
  std::uint64_t lost = 0;
  std::optional<KeyId> creator;
};

// The disks, snapshots, VMs and volumes' snapshots that one tenant has on a node.
struct TenantArtifacts {
  std::set<Digest> disks;
  std::set<SnapshotId> snapshots;
  std::set<VmId> vms;
  std::set<VolumeId> volumes;
};

// Why a guest's disk writes are being held. The cluster protocol sends these as numbers.
enum class WriteHoldReason : std::uint8_t { none, disk_full, storage_quota };

// Returns an empty string for `none`.
inline std::string_view name_of(WriteHoldReason hold) {
  return hold == WriteHoldReason::disk_full       ? "disk_full"
         : hold == WriteHoldReason::storage_quota ? "storage_quota"
                                                  : "";
}

using TenantBytes = std::map<TenantId, std::uint64_t>;

struct StorageReport {
  // The disk space used by each tenant's VMs. Tenants without a VM are omitted.
  TenantBytes vm_bytes;
  // Lists only the sandboxes whose writes are held.
  std::map<SandboxId, WriteHoldReason> holds;
  // The volumes whose writes are held, because the disk is full.
  std::set<VolumeId> blocked_volumes;
};

// A snapshot without memory is booted, not restored.
enum class SnapshotContents : bool { disk, disk_and_memory };

struct SnapshotOrigin {
  SnapshotId id;
  SnapshotContents contents;
  // How error messages refer to the snapshot.
  std::string label;
  // The snapshot is a suspended sandbox, and will be deleted once the VM has started.
  bool is_last_use = false;
};

// A log is incomplete if its node or its server stopped without warning.
enum class LogState : bool { complete, may_lack_records };

struct SandboxSpec {
  SandboxId id;
  VmConfig vm_config;
  Variables env;
  EgressSpec egress;
  // If set, the VM starts from this snapshot in place of the template's.
  std::optional<SnapshotOrigin> origin;
  // The egress log to continue.
  std::vector<EgressRecord> egress_log;
  LogState egress_log_state = LogState::complete;
  // More creates with this VmConfig are likely.
  bool worth_pooling = false;
  VolumeMounts volumes;
};

// Increases with each operation on a sandbox. A node refuses a call with an older epoch than one it has
// accepted.
using Epoch = std::int64_t;

enum class StartSource : bool { restored, pool };

struct StartedVm {
  VmId vm;
  StartSource source;
  // Set if the guest was booted and its services failed to start.
  std::string warning;
};

// Whether a snapshot must survive a power cut.
enum class Durability : bool { temporary, durable };

struct CaptureSpec {
  SnapshotId id;
  SnapshotContents contents = SnapshotContents::disk_and_memory;
  Durability durability = Durability::durable;
  // If false, the guest is left paused.
  bool keep_running = true;
  // Fail if the guest does not sync its disk in time. A snapshot without memory always requires the sync,
  // because unsynced data exists only in memory.
  bool require_sync = false;
  // Selects one of the sandbox's VMs, for a caller that has not just reconciled the others away.
  std::optional<VmId> vm;
};

// The state that a sandbox's record says the node should have.
struct DesiredState {
  SandboxId sandbox;
  std::optional<VmId> vm;
  bool paused = false;
};

// A VM that an earlier server left running.
struct AdoptionRequest {
  SandboxId sandbox;
  VmId vm;
  VmConfig vm_config;
  EgressSpec egress;
  VolumeMounts volumes;
};

class Node {
 public:
  Node() = default;
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  virtual ~Node() = default;

  // Throws unless a guest can run from this config. A template with services also gets its warm snapshot, and
  // what its start command prints goes to `output`.
  virtual Task<> prepare(VmConfig vm_config, std::function<void(std::string_view)> output) = 0;

  // Starts a VM. On return the VM is usable and its disk is durable. On failure nothing of the VM is left,
  // unless the error is ErrorCode::unavailable. If the sandbox already has a VM, that VM is paused.
  virtual Task<StartedVm> create(SandboxSpec spec, Epoch epoch) = 0;
  virtual Task<> capture(SandboxId id, CaptureSpec spec, Epoch epoch) = 0;
  // Pauses or resumes the desired VM, and destroys the sandbox's other VMs. If no VM remains, returns the
  // sandbox's egress log.
  virtual Task<std::vector<EgressRecord>> reconcile(DesiredState holding, Epoch epoch) = 0;

  // On return, every flow that the new policy denies has been closed.
  virtual Task<> set_egress(SandboxId id, EgressSpec egress, Epoch epoch) = 0;
  virtual Task<std::vector<EgressRecord>> egress_log(SandboxId id, std::int64_t after_sequence) = 0;
  // Adds a connection to a port of a client's machine to that log. `port` is the guest's.
  virtual Task<> log_host_port(SandboxId id, std::uint16_t port) = 0;
  // The time since the guest last sent or received anything through its gateway. Nothing if it has not.
  virtual Task<std::optional<Duration>> traffic_idle_time(SandboxId id) = 0;

  // Connects to that VM's agent, for one AgentCall. The connection is closed when the VM ends or is left
  // paused.
  virtual Task<std::unique_ptr<async::Stream>> open(SandboxId id, VmId vm) = 0;
};

// The additional calls that are available inside the node's own process.
class InProcessNode : public Node {
 public:
  // Must be the first call. Removes every VM and snapshot that is not listed, and returns the sandboxes whose
  // VMM has exited. Their disks can still be captured. The other VMs may be in any state until reconcile().
  virtual Task<std::set<SandboxId>> adopt(std::vector<AdoptionRequest> claims,
                                          std::set<SnapshotId> snapshots) = 0;
  // Waits for that VM to end, and returns the reason.
  virtual Task<std::string> wait_for_exit(SandboxId id, VmId vm) = 0;
  // Waits for the next decisions of any of the node's gateways. Only one caller may wait at a time.
  virtual Task<std::vector<EgressDecision>> decisions() = 0;

  [[nodiscard]] virtual StorageReport storage_report() const = 0;
  // Sets the disk space that each tenant's VMs on this node may use in total. An omitted tenant has no limit.
  virtual void limit_storage(TenantBytes limits) = 0;
};

}  // namespace airlock::node
