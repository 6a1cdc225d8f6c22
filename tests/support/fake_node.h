// A node that keeps the Node contract and runs nothing. It is only for tests of the control plane and the
// APIs.
#pragma once

#include "async/condition.h"
#include "build/builder.h"
#include "control/fleet/fleet.h"

namespace airlock {

// Volumes' disks that hold nothing.
class FakeVolumes final : public node::VolumeHost {
 public:
  Task<> create(node::VolumeSpec volume) override {
    disks.insert(volume.id);
    co_return;
  }
  Task<> copy(VolumeId /*from*/, node::VolumeSpec to) override { return create(std::move(to)); }
  Task<> remove(VolumeId id) override {
    disks.erase(id);
    co_return;
  }
  Task<> keep_only(std::set<VolumeId> ids) override {
    std::erase_if(disks, [&](const VolumeId& id) { return !ids.contains(id); });
    co_return;
  }
  Task<std::map<VolumeId, std::uint64_t>> bytes_of(std::set<VolumeId> /*ids*/) override {
    co_return std::map<VolumeId, std::uint64_t>();
  }
  Task<std::unique_ptr<async::Stream>> open(TenantId /*tenant*/, VolumeId /*id*/,
                                            VolumeAccess /*access*/) override {
    throw Error(ErrorCode::unsupported, "a fake volume has no files");
  }

  std::set<VolumeId> disks;
};

class FakeNode final : public node::InProcessNode {
 public:
  struct Vm {
    SandboxId sandbox;
    bool paused = false;
    // What it was started with.
    node::SandboxSpec spec;
    // Set once the VM has died.
    std::optional<std::string> exit_reason;
  };

  // The next call of that name ("create", "capture", "reconcile" or "set_egress") throws.
  void fail_next(const std::string& call, ErrorCode code = ErrorCode::internal) {
    failures_.emplace(call, code);
  }
  void crash(const SandboxId& sandbox, const std::string& reason);
  // Null if the sandbox has no VM.
  [[nodiscard]] const Vm* vm_of(const SandboxId& sandbox) const;

  Task<> prepare(node::VmConfig config, std::function<void(std::string_view)> output) override;
  Task<node::StartedVm> create(node::SandboxSpec spec, node::Epoch epoch) override;
  Task<> capture(SandboxId id, node::CaptureSpec spec, node::Epoch epoch) override;
  Task<std::vector<node::EgressRecord>> reconcile(node::DesiredState desired, node::Epoch epoch) override;
  Task<> set_egress(SandboxId id, node::EgressSpec egress, node::Epoch epoch) override;
  Task<std::vector<node::EgressRecord>> egress_log(SandboxId id, std::int64_t after_sequence) override;
  Task<> log_host_port(SandboxId /*id*/, std::uint16_t /*port*/) override { co_return; }
  Task<std::optional<Duration>> traffic_idle_time(SandboxId /*id*/) override { co_return std::nullopt; }
  // Throws unless `connect_to_agent` is set.
  Task<std::unique_ptr<async::Stream>> open(SandboxId id, VmId vm) override;
  Task<std::set<SandboxId>> adopt(std::vector<node::AdoptionRequest> requests,
                                  std::set<SnapshotId> kept) override;
  Task<std::string> wait_for_exit(SandboxId id, VmId vm) override;
  Task<std::vector<node::EgressDecision>> decisions() override;
  [[nodiscard]] node::StorageReport storage_report() const override { return {}; }
  void limit_storage(node::TenantBytes /*limits*/) override {}

  // Stands in for the agents of all guests. See ScriptedAgent.
  std::function<std::unique_ptr<async::Stream>()> connect_to_agent;
  std::map<VmId, Vm> vms;
  FakeVolumes volumes;
  std::map<SnapshotId, node::SnapshotContents> snapshots;

 private:
  void begin_call(const std::string& call, const SandboxId& id, node::Epoch epoch);

  std::multimap<std::string, ErrorCode> failures_;
  std::map<SandboxId, node::Epoch> epochs_;
  async::Condition changed_;
};

// A fake VM has no gateway, so nothing is ever blocked or held.
class FakeEgressMonitor final : public node::EgressMonitor {
 public:
  Task<node::EgressListing> questions(TenantId /*tenant*/, std::optional<SandboxId> /*sandbox*/) override {
    co_return node::EgressListing();
  }
  Task<node::EgressListing> blocked(TenantId /*tenant*/) override { co_return node::EgressListing(); }
  Task<> answer(NodeId /*node*/, SandboxId /*sandbox*/, std::string /*question*/,
                bool /*approve_once*/) override {
    throw node::question_is_gone();
  }
  Task<policy::OperatorLimits> operator_limits(NodeId /*node*/) override {
    co_return policy::OperatorLimits();
  }
};

// One FakeNode, and the events that only a cluster's fleet has.
class FakeFleet final : public control::Fleet {
 public:
  FakeFleet(NodeId id, FakeNode& node) : id_(std::move(id)), node_(node) {}

  // Delivers the event once, to the supervisor of that sandbox.
  void send(const SandboxId& sandbox, control::VmEvent::Kind kind);

  Task<> require_ready() override { co_return; }
  void require_region(const std::string& region) const override;
  Task<control::Placement> choose(control::PlacementRequest /*request*/) override {
    co_return control::Placement{id_, "fake"};
  }
  node::Node& node(const NodeId& /*id*/) override { return node_; }
  std::uint64_t connection_generation(const NodeId& /*id*/) override { return 1; }
  Task<control::VmEvent> watch(control::WatchedVm watched) override;
  node::VolumeHost& volumes() override { return node_.volumes; }
  node::EgressMonitor& egress_monitor() override { return egress_monitor_; }
  Task<> preserve(NodeId /*node*/, TenantId /*tenant*/, SnapshotId /*id*/, std::string /*region*/) override {
    co_return;
  }
  Task<> discard(NodeId node, SnapshotId id) override;
  // Each snapshot, each VM and each volume's snapshot counts as one MiB.
  Task<std::uint64_t> bytes_stored(TenantId tenant, node::TenantArtifacts artifacts) override;
  [[nodiscard]] node::StorageReport storage_report() const override { return {}; }
  void limit_storage(node::TenantBytes /*limits*/) override {}
  Task<> close_pools_except(std::set<Digest> /*disks*/) override { co_return; }
  Task<std::vector<node::EgressDecision>> decisions() override { return node_.decisions(); }
  [[nodiscard]] std::vector<control::NodeReport> nodes() const override {
    return {{id_, "local", "", "fake", "ready"}};
  }
  Task<std::map<NodeId, control::DiskSpace>> disk_space() override {
    co_return std::map<NodeId, control::DiskSpace>{{id_, {.total_bytes = 1000, .free_bytes = 750}}};
  }
  Task<> set_draining(std::string name_or_id, bool draining) override;

 private:
  NodeId id_;
  FakeNode& node_;
  FakeEgressMonitor egress_monitor_;
  std::map<SandboxId, control::VmEvent::Kind> events_;
  async::Condition event_sent_;
};

// Builds nothing. Every build and every import fails.
class FakeBuilder final : public build::Builder {
 public:
  Task<bool> has_upload(TenantId /*tenant*/, std::string /*name*/) override { co_return false; }
  Task<node::Storage::Pin> put_upload(TenantId /*tenant*/, std::string /*name*/,
                                      http::BodySource /*body*/) override {
    throw unsupported();
  }
  Task<GuestProfile> inspect_image(TenantId /*tenant*/, std::string /*reference*/,
                                   build::Logins /*logins*/) override {
    throw unsupported();
  }
  Task<build::BuildResult> build(TenantId /*tenant*/, build::Plan /*plan*/, Resources /*resources*/,
                                 build::Log& /*log*/) override {
    throw unsupported();
  }
  Task<> export_disk(TenantId /*tenant*/, Digest /*disk*/, boost::json::object /*description*/,
                     build::Writer /*write*/) override {
    throw unsupported();
  }
  Task<build::ImportedTemplate> import_disk(TenantId /*tenant*/, http::BodySource /*body*/) override {
    throw unsupported();
  }
  Task<std::vector<build::Usage>> usage() override { co_return std::vector<build::Usage>(); }
  Task<std::uint64_t> prune() override { co_return 0; }

 private:
  static Error unsupported() { return {ErrorCode::unsupported, "a fake node builds nothing"}; }
};

}  // namespace airlock
