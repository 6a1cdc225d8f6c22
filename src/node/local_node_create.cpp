// LocalNode::create() and its steps, in the order in which they run.
#include "base/failpoint.h"
#include "node/local_node.h"

namespace airlock::node {
namespace {

// Returns the error as a warning, because the user's files matter more than a start command that no longer
// works.
Task<std::string> restart_services(Vm& vm, const SandboxSpec& spec) {
  const auto error = co_await async::attempt(
      async::with_timeout(5min, "its start", start_services(vm, spec.vm_config.profile)));
  co_return error ? error->what() : "";
}

Task<> mount_in_guest(Vm& vm, const std::vector<std::shared_ptr<VolumeRelay>>& relays) {
  if (relays.empty()) co_return;
  guest::Request request;
  for (const auto& relay : relays) {
    co_await relay->prepare(WhenMemoryIsShort::wait);
    *request.mutable_mount_volumes()->add_volumes() = relay->guest_mount();
  }
  co_await async::with_timeout(2min, "mounting the volumes", vm.call_agent(std::move(request)));
  failpoint("volumes mounted");
}

}  // namespace

Task<StartedVm> LocalNode::create(SandboxSpec spec, Epoch epoch) {
  if (sandboxes_.contains(spec.id)) advance_epoch(spec.id, epoch);

  // Before a VM is taken, so that a volume that cannot be served costs none.
  MountExports exports = exports_for(*exporter_, spec.vm_config.tenant, spec.id, spec.volumes);
  for (MountExport& each : exports) co_await each.prepare(WhenMemoryIsShort::wait);

  std::optional<SandboxVm> started;
  if (!spec.origin) started = co_await claim_pooled(spec, exports);
  const StartSource source = started ? StartSource::pool : StartSource::restored;
  if (!started) {
    StartPlan plan =
        co_await (spec.origin ? plan_from_snapshot(spec, *spec.origin) : plan_from_template(spec));
    const std::string hint =
        plan.vm.platform ? plan.vm.platform->kernel_difference(environment_.platform) : "";
    const auto error = co_await async::attempt(
        starts_.run(spare_jails_.during(async::store_result(start_vm(plan, spec, exports), started))));
    if (error && error->code() == ErrorCode::internal) throw Error(error->code(), error->what() + hint);
    if (error) error->rethrow();
    // The control plane's own probe of a template is no sign of demand.
    if (plan.is_cold && spec.egress.sandbox) warmer_.note_cold_start(spec.vm_config, spec.worth_pooling);
  }

  SandboxVms& sandbox_vms = sandboxes_[spec.id];
  sandbox_vms.epoch = epoch;
  const SandboxVm& added = sandbox_vms.vms.emplace_back(async::take_result(started));
  co_return StartedVm{added.vm->id(), source, added.warning};
}

Task<std::optional<LocalNode::SandboxVm>> LocalNode::claim_pooled(const SandboxSpec& spec,
                                                                  MountExports& exports) {
  while (const auto taken = pools_.take(spec.vm_config)) {
    SandboxVm sandbox_vm{.vm = taken->vm, .vm_config = spec.vm_config};
    const auto error = co_await async::attempt(assign_to_sandbox(sandbox_vm, spec, exports, taken->names));
    if (!error) co_return sandbox_vm;
    spdlog::warn("a pooled VM could not be used: {}", error->what());
    // If a mount was the cause, it would fail in every VM of the pool.
    if (!spec.volumes.empty()) break;
  }
  co_return std::nullopt;
}

Task<LocalNode::StartPlan> LocalNode::plan_from_template(const SandboxSpec& spec) {
  const Resources& resources = spec.vm_config.resources;
  auto reservation = co_await memory_budget_.reserve(resources.memory_mib);
  const NfsClient nfs = spec.volumes.empty() ? NfsClient::omitted : NfsClient::loaded;
  auto snapshot =
      co_await (needs_warm_snapshot(spec.vm_config)
                    ? cache_.get(spec.vm_config, {}, image::GuestRole::sandbox, jail::Priority::normal, nfs)
                    : cache_.find(spec.vm_config));
  if (spec.worth_pooling) pools_.note_miss(spec.vm_config, snapshot);
  const bool is_cold = snapshot == nullptr;
  if (is_cold) snapshot = co_await cache_.get_generic(spec.vm_config);
  co_return StartPlan{
      .vm = {.origin = snapshot->files, .resources = resources, .reservation = std::move(reservation)},
      .sandbox = {.vm_config = spec.vm_config},
      .names = snapshot->names,
      .snapshot = snapshot,
      .is_cold = is_cold,
      .is_set_up = snapshot->is_set_up};
}

Task<LocalNode::StartPlan> LocalNode::plan_from_snapshot(SandboxSpec& spec, SnapshotOrigin origin) {
  const Resources& resources = spec.vm_config.resources;
  // In a rollback the sandbox still has a VM, which is about to give back as much memory as the new one
  // needs.
  const std::optional<SandboxVm> replaced =
      sandboxes_.contains(spec.id) ? std::optional(sandboxes_.at(spec.id).vms.back()) : std::nullopt;
  std::optional<MemoryBudget::Reservation> reservation;
  reservation.emplace(replaced ? memory_budget_.overdraw(resources.memory_mib)
                               : co_await memory_budget_.reserve(resources.memory_mib));
  const auto snapshot = co_await snapshots_.open(origin);
  if (replaced) {
    // A hung guest is a reason to roll back, so this does not wait for the guest's agent.
    if (!replaced->vm->ended()) co_await replaced->vm->pause();
    spec.egress_log = replaced->egress->log().after(0);
  }
  co_return StartPlan{
      .vm = {.origin = snapshot->origin,
             .resources = resources,
             .reservation = async::take_result(reservation),
             .platform = snapshot->platform},
      .sandbox = {.vm_config = spec.vm_config, .flat_memory = snapshot->flat, .last_snapshot = origin.id},
      .names = snapshot->names,
      .snapshot = snapshot};
}

// Retries once, for two rare causes. Under QEMU on an overloaded host, a guest can crash just after it is
// restored from an intact snapshot. And a spare jail's VMM can die just before the jail is taken.
Task<LocalNode::SandboxVm> LocalNode::start_vm(StartPlan& plan, const SandboxSpec& spec,
                                               MountExports& exports) {
  SandboxVm& sandbox_vm = plan.sandbox;
  const VmPlan retry{.origin = plan.vm.origin, .resources = plan.vm.resources, .platform = plan.vm.platform};
  // A spare jail runs the installed VMM, which cannot restore an earlier format.
  const bool is_earlier_format = retry.platform && retry.platform->format != environment_.platform.format;
  const auto spare = is_earlier_format ? nullptr : spare_jails_.take();
  try {
    sandbox_vm.vm = co_await Vm::start(environment_, std::move(plan.vm), spare);
    co_await assign_to_sandbox(sandbox_vm, spec, exports, plan.names, plan.is_set_up);
    co_return sandbox_vm;
  } catch (const Error& error) {
    const bool may_retry =
        sandbox_vm.vm ? sandbox_vm.vm->crashed() : spare && error.code() == ErrorCode::internal;
    if (!may_retry) throw;
    spdlog::warn("{}, and will be retried once: {}",
                 sandbox_vm.vm ? "a guest crashed as it was restored" : "a start failed in a spare jail",
                 error.what());
  }
  sandbox_vm.vm =
      co_await Vm::start(environment_, {.origin = retry.origin,
                                        .resources = retry.resources,
                                        .reservation = memory_budget_.overdraw(retry.resources.memory_mib),
                                        .platform = retry.platform});
  co_await assign_to_sandbox(sandbox_vm, spec, exports, plan.names, plan.is_set_up);
  co_return sandbox_vm;
}

// The last step of every create. It destroys the VM if it fails.
Task<> LocalNode::assign_to_sandbox(SandboxVm& sandbox_vm, const SandboxSpec& spec, MountExports& exports,
                                    std::string names, bool is_set_up) {
  sandbox_vm.vm->owner = {spec.vm_config.tenant, spec.id};
  limiter_.note_start(spec.vm_config.tenant);
  co_await sandbox_vm.vm->or_destroy([&]() -> Task<> {
    if (!is_set_up) {
      co_await guest_setup_.apply(*sandbox_vm.vm, spec.vm_config.profile.env);
      // A later boot from this disk needs those settings.
      co_await sandbox_vm.vm->sync();
    }
    sandbox_vm.egress = std::make_shared<GatewayController>(*sandbox_vm.vm, egress_setup_, spec.egress);
    sandbox_vm.egress->inherit(names, spec.egress_log, spec.egress_log_state);
    guest::Init identity = identity_of(spec.vm_config.profile, spec.env, guest_setup_.environment());
    identity.set_reclaim_cache(true);
    sandbox_vm.has_volumes = !spec.volumes.empty();
    // An NFS server serves one guest, so a retry gets new ones.
    const auto relays = co_await VolumeRelay::start_all(
        sandbox_vm.vm,
        std::exchange(exports, exports_for(*exporter_, spec.vm_config.tenant, spec.id, spec.volumes)));
    for (const auto& relay : relays) *identity.add_volumes() = relay->guest_mount();
    // A restored guest's processes may use the network and the volumes as soon as they thaw.
    co_await sandbox_vm.vm->initialize(std::move(identity), [&]() -> Task<> {
      co_await sandbox_vm.egress->open();
      failpoint("network opened");
      co_await mount_in_guest(*sandbox_vm.vm, relays);
    });
    if (!is_set_up || (spec.origin && spec.origin->contents == SnapshotContents::disk))
      sandbox_vm.warning = co_await restart_services(*sandbox_vm.vm, spec);
  }());
}

}  // namespace airlock::node
