// The Node that runs VMs on this host. Creates are in local_node_create.cpp, and snapshots in
// local_node_capture.cpp.
#pragma once

#include "node/disk/write_limiter.h"
#include "node/egress/local_egress_monitor.h"
#include "node/pool/spare_jails.h"
#include "node/pool/template_warmer.h"
#include "node/snapshot/snapshot_store.h"
#include "node/vm/start_queue.h"
#include "node/volume/local_volumes.h"
#include "node/volume/volume_relay.h"

namespace airlock::node {

class LocalNode final : public InProcessNode {
 public:
  LocalNode(const VmEnvironment& vm_environment, Storage& storage, const NodeOptions& options,
            GuestSetup guest_setup, EgressSetup egress_setup);

  // Allocates the disk reserve, and starts limiting guests' writes.
  Task<> start();
  Task<std::set<SandboxId>> adopt(std::vector<AdoptionRequest> requests,
                                  std::set<SnapshotId> snapshots) override;
  // Throws, with the cause, if no sandbox could start however long it waited.
  Task<> require_ready();
  // Prepares the snapshot for this config, and makes its pool the default pool in place of the previous one.
  Task<> keep_warm(VmConfig vm_config);
  Task<> prepare(VmConfig vm_config, Output output) override;
  // Closes the on-demand pools of all other disks.
  Task<> close_pools_except(std::set<Digest> disks);
  Task<StartedVm> create(SandboxSpec spec, Epoch epoch) override;
  Task<> capture(SandboxId id, CaptureSpec spec, Epoch epoch) override;
  Task<std::vector<EgressRecord>> reconcile(DesiredState desired, Epoch epoch) override;
  // Deletes a snapshot. VMs that were restored from it are unaffected. A missing snapshot is not an error.
  Task<> discard(SnapshotId id) { return snapshots_.discard(std::move(id)); }
  Task<> set_egress(SandboxId id, EgressSpec egress, Epoch epoch) override;
  Task<std::vector<EgressRecord>> egress_log(SandboxId id, std::int64_t after_sequence) override;
  Task<> log_host_port(SandboxId id, std::uint16_t port) override;
  Task<std::optional<Duration>> traffic_idle_time(SandboxId id) override;
  Task<std::vector<EgressDecision>> decisions() override;
  // Does not count files that are shared with a template's cached snapshot.
  Task<std::uint64_t> bytes_stored(TenantArtifacts artifacts);
  Task<std::string> wait_for_exit(SandboxId id, VmId vm) override;
  Task<std::unique_ptr<async::Stream>> open(SandboxId id, VmId vm) override;
  [[nodiscard]] StorageReport storage_report() const override { return limiter_.report(); }
  void limit_storage(TenantBytes limits) override { limiter_.set_limits(std::move(limits)); }

  // Runs `work` in a builder VM that has a gateway. The VM's writable disk comes from `write_disk`, or is
  // blank. The VM belongs to no sandbox, and is destroyed when the work ends or the server stops.
  Task<> with_builder(VmConfig vm_config, DiskWriter write_disk, EgressSpec egress,
                      std::function<Task<>(Vm&)> work);
  EgressMonitor& egress_monitor() { return egress_monitor_; }
  LocalVolumes& volumes() { return volumes_; }
  // For a cluster's node, whose sandboxes can mount the volumes of other nodes. Call this before adopt().
  void set_volume_exporter(VolumeExporter& exporter) { exporter_ = &exporter; }
  [[nodiscard]] const VmEnvironment& vm_environment() const { return environment_; }
  // The guest memory available to the current sandboxes plus one more.
  [[nodiscard]] std::uint64_t total_mib() const { return memory_budget_.guest_mib(sandboxes_.size() + 1); }
  [[nodiscard]] std::map<VmConfig, size_t> pooled() const { return pools_.ready(); }
  // The memory size of each sandbox that has a VM.
  [[nodiscard]] std::vector<std::uint32_t> sandbox_memory_sizes() const;
  [[nodiscard]] const GuestSetup& guest_setup() const { return guest_setup_; }

  // Destroys the pools, the spare jails and the builder VMs, and fails every create that is waiting for
  // memory.
  Task<> stop_starting();
  // Saves what the next server needs to adopt the running VMs, and destroys the VMs that are booting
  // templates or serving volumes.
  Task<> hand_over();
  // Cancels the node's background tasks and waits for them. It must be awaited before the node is destroyed,
  // also after a failure. It ends no VM and no gateway, and so does not need the launcher.
  Task<> close();
  // The scope that close() closes.
  [[nodiscard]] async::TaskScope& tasks() const { return *environment_.tasks; }

 private:
  struct SandboxVm {
    std::shared_ptr<Vm> vm;
    std::shared_ptr<GatewayController> egress;
    VmConfig vm_config;
    std::shared_ptr<const fs::path> flat_memory;
    // The VM's latest snapshot. If that still exists, the next snapshot can share blocks with it.
    std::optional<SnapshotId> last_snapshot;
    std::string warning;
    bool has_volumes = false;

    [[nodiscard]] Task<> destroy() const;
  };

  // The first VM is the sandbox's current one. During a rollback, a second is about to replace it.
  struct SandboxVms {
    std::vector<SandboxVm> vms;
    Epoch epoch = 0;
  };

  // Everything that a create needs to start a VM, once the pool has missed.
  struct StartPlan {
    VmPlan vm;
    SandboxVm sandbox;
    // The synthetic addresses that the guest had when it was saved.
    std::string names;
    // Keeps the snapshot's files in place until the VM has linked to them.
    std::shared_ptr<const void> snapshot;
    // The template has no warm snapshot.
    bool is_cold = false;
    bool is_set_up = true;
  };

  // In local_node_create.cpp.
  Task<std::optional<SandboxVm>> claim_pooled(const SandboxSpec& spec, MountExports& exports);
  Task<StartPlan> plan_from_template(const SandboxSpec& spec);
  Task<StartPlan> plan_from_snapshot(SandboxSpec& spec, SnapshotOrigin origin);
  Task<SandboxVm> start_vm(StartPlan& plan, const SandboxSpec& spec, MountExports& exports);
  Task<> assign_to_sandbox(SandboxVm& sandbox_vm, const SandboxSpec& spec, MountExports& exports,
                           std::string names, bool is_set_up = true);

  // In local_node_capture.cpp.
  Task<std::unique_ptr<DiskReserve::Loan>> reserve_disk_space(const Vm& vm, const CaptureSpec& spec);
  Task<> quiesce(const SandboxVm& sandbox_vm, const CaptureSpec& spec);

  [[nodiscard]] bool needs_warm_snapshot(const VmConfig& vm_config) const;
  Task<bool> prepare_disk(VmConfig vm_config);
  Task<> with_temporary_vm(SnapshotFiles files, Resources size, std::function<Task<>(Vm&)> set_up,
                           std::function<Task<>(Vm&)> work);
  Task<bool> adopt_one(const AdoptionRequest& request);
  [[nodiscard]] WriteHoldReason hold_of(const Vm& vm) const;
  static Error write_hold_error(WriteHoldReason hold, std::string_view consequence);
  static Error not_on_this_node(const SandboxId& id);
  [[nodiscard]] LocalEgressMonitor::Gateways gateways() const;
  SandboxVm& find(const SandboxId& id);
  SandboxVm* find_vm(const SandboxId& id, const VmId& vm);
  SandboxVm& advance_epoch(const SandboxId& id, Epoch epoch);

  VmEnvironment environment_;
  Storage& storage_;
  GuestSetup guest_setup_;
  EgressSetup egress_setup_;
  LocalEgressMonitor egress_monitor_{egress_setup_.settings, [this] { return gateways(); }};
  MemoryBudget memory_budget_;
  SnapshotCache cache_;
  SnapshotStore snapshots_;
  Pools pools_;
  TemplateWarmer warmer_{environment_, memory_budget_, cache_, pools_};
  LocalVolumes volumes_{environment_, storage_, cache_, memory_budget_};
  VolumeExporter* exporter_ = &volumes_;
  SpareJails spare_jails_;
  StartQueue starts_;
  WriteLimiter limiter_{environment_, storage_.reserve()};
  std::set<std::shared_ptr<Vm>> temporary_vms_;
  std::map<SandboxId, SandboxVms> sandboxes_;
};

}  // namespace airlock::node
