// The node that is this host.
#pragma once

#include "node/pools.h"
#include "node/snapshot_store.h"
#include "node/spare_jails.h"
#include "node/start_queue.h"
#include "node/write_limiter.h"

namespace airlock::node {

struct NodeOptions {
  size_t pool_size = 2;
  // The guest memory by which the pools together may grow beyond that. By default a quarter of all.
  std::optional<std::uint32_t> pool_memory_mib;
  std::optional<size_t> spare_jails;
  // The guest memory that may be promised, as a multiple of the host's RAM. Without it, as much as leaves
  // room for the VMMs, the gateways and the host.
  std::optional<double> overcommit;
  // How long a create waits for room on a full host.
  Duration capacity_wait = 10s;
};

class LocalNode final : public Host {
 public:
  LocalNode(const Hypervisor& hypervisor, Storage& storage, const NodeOptions& options,
            GuestSetup guest_setup, EgressSetup egress_setup);

  // Sets the disk's reserve aside, and from then on limits guests' writes.
  Task<> start();
  Task<std::set<SandboxId>> adopt(std::vector<Claim> claims, std::set<SnapshotId> snapshots) override;
  // Throws, with the cause, if no sandbox could be started however long it waited.
  Task<> require_ready();
  // Prepares the blueprint, and keeps a pool of its VMs in place of the last one's.
  Task<> keep_warm(Blueprint blueprint);
  Task<> prepare(Blueprint blueprint, Output output) override;
  // Ends the pools of every other disk.
  Task<> pool_only(std::set<Digest> disks);
  Task<Started> create(SandboxSpec spec, Epoch epoch) override;
  Task<> capture(SandboxId id, CaptureSpec spec, Epoch epoch) override;
  Task<std::vector<EgressRecord>> conform(Holding holding, Epoch epoch) override;
  // Nothing that came from it is harmed. One that the node lacks is no error.
  Task<> discard(SnapshotId id) { return snapshots_.discard(std::move(id)); }
  Task<> set_egress(SandboxId id, EgressSpec egress, Epoch epoch) override;
  Task<std::vector<EgressRecord>> egress_log(SandboxId id, std::int64_t after_sequence) override;
  Task<std::vector<Decision>> decisions() override;
  // Without what they share with a template's cached snapshot.
  Task<std::uint64_t> bytes_stored(Belongings belongings);
  Task<std::string> ending(SandboxId id, VmId vm) override;
  Task<std::unique_ptr<async::Stream>> open(SandboxId id, VmId vm) override;
  [[nodiscard]] StorageReport storage_report() const override { return limiter_.report(); }
  void limit_storage(TenantBytes limits) override { limiter_.set_limits(std::move(limits)); }

  // Runs `work` in a builder VM with a gateway, whose own disk is a copy of this one, or else blank. The VM
  // is nobody's sandbox, and ends with the work, or when the server stops.
  Task<> with_builder(Blueprint blueprint, std::optional<fs::path> disk, EgressSpec egress,
                      std::function<Task<>(Vm&)> work);
  [[nodiscard]] const Hypervisor& hypervisor() const { return hypervisor_; }
  // For the guests of its sandboxes, and of one more.
  [[nodiscard]] std::uint64_t total_mib() const { return capacity_.guest_mib(tenancies_.size() + 1); }
  [[nodiscard]] std::map<Blueprint, size_t> pooled() const { return pools_.ready(); }
  // For each sandbox that has a VM, that VM's memory.
  [[nodiscard]] std::vector<std::uint32_t> tenant_sizes() const;
  [[nodiscard]] const GuestSetup& guest_setup() const { return guest_setup_; }

  // Ends the pools and the passing VMs, and fails whoever waits for room.
  Task<> stop_starting();
  // Writes down what the next server needs of the VMs that keep running, and ends those of templates.
  Task<> hand_over();

 private:
  struct Hosted {
    std::shared_ptr<Vm> vm;
    std::shared_ptr<Egress> egress;
    Blueprint blueprint;
    std::shared_ptr<const fs::path> flat_memory;
    // Its latest, if that is still there, has much of what its next will.
    std::optional<SnapshotId> last_snapshot;
    std::string warning;

    [[nodiscard]] Task<> destroy() const;
  };

  // The first VM is the sandbox's. A second may be about to replace it.
  struct Tenancy {
    std::vector<Hosted> vms;
    Epoch epoch = 0;
  };

  Task<std::optional<Hosted>> claim_pooled(const SandboxSpec& spec);
  Task<Hosted> start_fresh(const SandboxSpec& spec);
  Task<Hosted> start_saved(SandboxSpec& spec, SnapshotOrigin origin);
  Task<Hosted> start_for_owner(VmPlan plan, Hosted hosted, const SandboxSpec& spec, std::string names);
  Task<Hosted> start_with_retry(VmPlan plan, Hosted hosted, const SandboxSpec& spec, std::string names);
  Task<Hosted> hand_to_owner(Hosted hosted, const SandboxSpec& spec, std::string names = {});
  Task<bool> adopt_one(const Claim& claim);
  Task<std::unique_ptr<DiskReserve::Loan>> find_room(const Vm& vm, const CaptureSpec& spec);
  Task<> quiesce(Vm& vm, const CaptureSpec& spec);
  [[nodiscard]] WriteHold hold_of(const Vm& vm) const;
  Hosted& find(const SandboxId& id);
  Hosted* find_vm(const SandboxId& id, const VmId& vm);
  Hosted& take_over(const SandboxId& id, Epoch epoch);

  Hypervisor hypervisor_;
  Storage& storage_;
  GuestSetup guest_setup_;
  EgressSetup egress_setup_;
  Capacity capacity_;
  SnapshotCache cache_;
  SnapshotStore snapshots_;
  Pools pools_;
  SpareJails spare_jails_;
  StartQueue starts_;
  WriteLimiter limiter_{hypervisor_, storage_.reserve()};
  std::set<std::shared_ptr<Vm>> builders_;
  std::map<SandboxId, Tenancy> tenancies_;
};

}  // namespace airlock::node
