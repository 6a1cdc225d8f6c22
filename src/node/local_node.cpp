#include "node/local_node.h"

#include <ranges>
#include <thread>

#include "base/failpoint.h"
#include "base/scope_guard.h"

namespace airlock::node {
namespace {

MemoryBudget memory_budget_for(const NodeOptions& options, const vmm::Traits& vmm) {
  constexpr std::uint64_t kGatewayMib = 16;
  const std::uint64_t host_mib = host_memory_mib();
  if (!options.overcommit)
    return {memory_for_vms_mib(host_mib), options.capacity_wait, vmm.usual_overhead_mib + kGatewayMib};
  return {static_cast<std::uint64_t>(static_cast<double>(host_mib) * *options.overcommit),
          options.capacity_wait};
}

}  // namespace

LocalNode::LocalNode(const VmEnvironment& vm_environment, Storage& storage, const NodeOptions& options,
                     GuestSetup guest_setup, EgressSetup egress_setup)
    : environment_(vm_environment),
      storage_(storage),
      guest_setup_(std::move(guest_setup)),
      egress_setup_(std::move(egress_setup)),
      memory_budget_(memory_budget_for(options, vm_environment.driver.traits())),
      cache_(vm_environment, storage, guest_setup_, egress_setup_),
      snapshots_(storage, vm_environment),
      pools_(vm_environment, memory_budget_, guest_setup_, options.pool_size,
             options.pool_memory_mib.value_or(memory_budget_.guest_mib(0) / 4)),
      spare_jails_(vm_environment, options.spare_jails),
      starts_(size_t{2} * std::max(std::thread::hardware_concurrency(), 1U), 2s) {}

Task<> LocalNode::start() {
  co_await limiter_.check();
  tasks().spawn("limiting guests' writes", limiter_.run());
}

Task<> LocalNode::SandboxVm::destroy() const {
  co_await vm->kill();
  if (egress) co_await async::race(egress->closed(), async::sleep(5s));
  failpoint("VMM killed");
  co_await vm->destroy();
}

Task<std::set<SandboxId>> LocalNode::adopt(std::vector<AdoptionRequest> requests,
                                           std::set<SnapshotId> snapshots) {
  std::set<SandboxId> gone;
  std::set<fs::path> claimed;
  for (const AdoptionRequest& request : requests) {
    if (!co_await adopt_one(request)) gone.insert(request.sandbox);
    claimed.insert(environment_.vms / request.vm.str());
  }
  storage_.reserve().allow_shrinking();
  co_await environment_.launcher.end_strays();
  co_await async::offload_bulk([&] {
    for (const auto& entry : fs::directory_iterator(environment_.vms)) {
      if (!claimed.contains(entry.path())) fs::remove_all(entry.path());
    }
  });
  volumes_.allow_starts();
  co_await snapshots_.keep_only(std::move(snapshots));
  co_return gone;
}

Task<bool> LocalNode::adopt_one(const AdoptionRequest& request) {
  const std::uint32_t memory_mib = request.vm_config.resources.memory_mib;
  const auto vm =
      co_await Vm::adopt(environment_, request.vm, memory_mib, memory_budget_.overdraw(memory_mib));
  vm->owner = {request.vm_config.tenant, request.sandbox};
  const auto egress = std::make_shared<GatewayController>(*vm, egress_setup_, request.egress);
  co_await egress->load_state();
  sandboxes_[request.sandbox].vms.push_back({vm, egress, request.vm_config});
  sandboxes_[request.sandbox].vms.back().has_volumes = !request.volumes.empty();
  if (vm->ended()) co_return false;
  const auto error = co_await async::attempt([&]() -> Task<> {
    co_await VolumeRelay::start_all(
        vm, exports_for(*exporter_, request.vm_config.tenant, request.sandbox, request.volumes));
    co_await egress->open();
  }());
  // Fail the start-up, so that a later server with enough resources can give the sandbox its network.
  if (error && error->code() == ErrorCode::exhausted) error->rethrow();
  if (error) spdlog::error("sandbox {} has no network: {}", request.sandbox.str(), error->what());
  co_return true;
}

Task<> LocalNode::require_ready() {
  co_await async::offload([this] { require_disk_space(environment_.vms, "a new sandbox"); });
}

Task<> LocalNode::keep_warm(VmConfig vm_config) {
  // The adopted sandboxes may have filled the host, but the server must still start.
  const auto reservation = memory_budget_.overdraw(vm_config.resources.memory_mib);
  memory_budget_.require_possible(vm_config.resources.memory_mib);
  co_await cache_.drop_stale();
  auto snapshot = co_await cache_.get(vm_config);
  co_await pools_.keep(vm_config, std::move(snapshot));
  spare_jails_.keep_filled();
}

Task<> LocalNode::prepare(VmConfig vm_config, Output output) {
  if (co_await cache_.has_prepared_disk(vm_config) || co_await cache_.find(vm_config)) co_return;
  const auto reservation =
      co_await memory_budget_.reserve(vm_config.resources.memory_mib, MemoryBudget::Wait::unlimited);
  if (!needs_warm_snapshot(vm_config) && co_await prepare_disk(vm_config)) co_return;
  co_await cache_.get(vm_config, std::move(output));
}

// A start command runs once, for all sandboxes. `base` is always in repeated use.
bool LocalNode::needs_warm_snapshot(const VmConfig& vm_config) const {
  return !vm_config.profile.start.empty() || !vm_config.profile.ready.empty() ||
         vm_config.disk == storage_.base_assets().base_disk.digest;
}

// Returns false if the template turns out to have services, which are too slow to start at each create.
Task<bool> LocalNode::prepare_disk(VmConfig vm_config) {
  const auto snapshot = co_await cache_.get_generic(vm_config);
  bool is_prepared = snapshot->is_set_up;
  const auto set_up = [&](Vm& vm) { return guest_setup_.apply(vm, vm_config.profile.env); };
  const auto save = [&](Vm& vm) -> Task<> {
    is_prepared = !co_await has_services(vm, vm_config.profile);
    if (is_prepared) co_await cache_.save_prepared_disk(vm_config, vm);
  };
  if (!is_prepared) co_await with_temporary_vm(snapshot->files, vm_config.resources, set_up, save);
  co_return is_prepared;
}

Task<> LocalNode::close_pools_except(std::set<Digest> disks) {
  co_await pools_.close_where([&](const VmConfig& vm_config) { return !disks.contains(vm_config.disk); });
}

Task<> LocalNode::with_builder(VmConfig vm_config, DiskWriter write_disk, EgressSpec egress,
                               std::function<Task<>(Vm&)> work) {
  const Resources size = vm_config.resources;
  const auto reservation = co_await memory_budget_.reserve(size.memory_mib, MemoryBudget::Wait::unlimited);
  const auto snapshot = co_await cache_.get(std::move(vm_config), {}, image::GuestRole::builder);
  const auto set_up = [&](Vm& vm) -> Task<> {
    co_await std::make_shared<GatewayController>(vm, egress_setup_, egress)->open();
    co_await vm.initialize({});
  };
  co_await with_temporary_vm({.directory = snapshot->files.directory, .write_disk = std::move(write_disk)},
                             size, set_up, std::move(work));
}

// A guest that crashes before it has been set up is retried once, as in start_vm().
Task<> LocalNode::with_temporary_vm(SnapshotFiles files, Resources size, std::function<Task<>(Vm&)> set_up,
                                    std::function<Task<>(Vm&)> work) {
  for (bool may_retry = true;; may_retry = false) {
    const auto vm = co_await Vm::start(environment_, {.origin = files, .resources = size, .durable = false});
    temporary_vms_.insert(vm);
    const ScopeGuard forget([&] { temporary_vms_.erase(vm); });
    const auto error = co_await async::attempt(vm->or_destroy([&]() -> Task<> {
      co_await set_up(*vm);
      may_retry = false;
      co_await work(*vm);
    }()));
    if (!error) co_return co_await vm->destroy();
    if (!may_retry || !vm->crashed()) error->rethrow();
  }
}

std::vector<std::uint32_t> LocalNode::sandbox_memory_sizes() const {
  std::vector<std::uint32_t> sizes;
  sizes.reserve(sandboxes_.size());
  for (const auto& [id, sandbox_vms] : sandboxes_) {
    for (const SandboxVm& sandbox_vm : sandbox_vms.vms | std::views::take(1))
      sizes.push_back(sandbox_vm.vm_config.resources.memory_mib);
  }
  return sizes;
}

Task<> LocalNode::stop_starting() {
  memory_budget_.close();
  warmer_.close();
  co_await async::both(pools_.close(), spare_jails_.close());
  for (const auto& vm : std::set(temporary_vms_)) co_await vm->destroy();
}

Task<> LocalNode::hand_over() {
  co_await cache_.destroy_booting_vms();
  co_await volumes_.close();
  for (const auto& [id, sandbox_vms] : std::map(sandboxes_))
    co_await sandbox_vms.vms.front().egress->hand_over();
  // The reserve is kept while guests run, since they could fill the disk before the next server starts.
  if (sandboxes_.empty()) co_await async::offload([this] { storage_.reserve().close(); });
}

Task<> LocalNode::close() {
  memory_budget_.close();
  co_await tasks().close();
}

Error LocalNode::not_on_this_node(const SandboxId& id) {
  return {ErrorCode::sandbox_gone, "sandbox " + id.str() + " is not on this node"};
}

Error LocalNode::write_hold_error(WriteHoldReason hold, std::string_view consequence) {
  const bool quota = hold == WriteHoldReason::storage_quota;
  return {quota ? ErrorCode::over_quota : ErrorCode::no_space,
          fmt::format("{}, so {}", quota ? "the tenant is at its storage quota" : "the host's disk is full",
                      consequence)};
}

WriteHoldReason LocalNode::hold_of(const Vm& vm) const {
  const auto& holds = limiter_.report().holds;
  const auto found = vm.owner && vm.owner->sandbox ? holds.find(*vm.owner->sandbox) : holds.end();
  return found == holds.end() ? WriteHoldReason::none : found->second;
}

Task<std::vector<EgressRecord>> LocalNode::reconcile(DesiredState desired, Epoch epoch) {
  std::vector<EgressRecord> log;
  if (!sandboxes_.contains(desired.sandbox)) co_return log;
  advance_epoch(desired.sandbox, epoch);
  std::vector<SandboxVm>& vms = sandboxes_.at(desired.sandbox).vms;
  for (const SandboxVm& sandbox_vm : std::vector(vms)) {
    if (sandbox_vm.vm->id() == desired.vm) continue;
    co_await sandbox_vm.destroy();
    if (!desired.vm) log = sandbox_vm.egress->log().after(0);
    std::erase_if(vms, [&](const SandboxVm& each) { return each.vm == sandbox_vm.vm; });
  }
  if (vms.empty()) {
    sandboxes_.erase(desired.sandbox);
  } else if (const auto vm = vms.front().vm; !vm->ended()) {
    co_await (desired.paused ? vm->freeze_and_pause() : vm->resume_and_thaw());
    if (desired.paused) vm->drop_calls();
  }
  co_return log;
}

LocalNode::SandboxVm& LocalNode::find(const SandboxId& id) {
  const auto found = sandboxes_.find(id);
  if (found == sandboxes_.end()) throw not_on_this_node(id);
  return found->second.vms.front();
}

LocalNode::SandboxVm& LocalNode::advance_epoch(const SandboxId& id, Epoch epoch) {
  SandboxVm& sandbox_vm = find(id);
  Epoch& current_epoch = sandboxes_.at(id).epoch;
  if (epoch < current_epoch)
    throw Error(ErrorCode::conflict, "a later operation has taken over sandbox " + id.str());
  current_epoch = epoch;
  return sandbox_vm;
}

Task<> LocalNode::set_egress(SandboxId id, EgressSpec egress, Epoch epoch) {
  advance_epoch(id, epoch);
  // If a rollback has not been reconciled yet, the second VM may be the sandbox's, so every VM gets the
  // policy.
  for (const SandboxVm& sandbox_vm : std::vector(sandboxes_.at(id).vms))
    co_await sandbox_vm.egress->replace(egress);
}

Task<std::vector<EgressRecord>> LocalNode::egress_log(SandboxId id, std::int64_t after_sequence) {
  if (!sandboxes_.contains(id)) throw not_on_this_node(id);
  // A replacement VM continues the log of the VM that it replaces.
  co_return sandboxes_.at(id).vms.back().egress->log().after(after_sequence);
}

LocalEgressMonitor::Gateways LocalNode::gateways() const {
  LocalEgressMonitor::Gateways gateways;
  for (const auto& [id, sandbox_vms] : sandboxes_) {
    if (!sandbox_vms.vms.empty()) gateways.push_back(sandbox_vms.vms.back().egress);
  }
  return gateways;
}

Task<> LocalNode::log_host_port(SandboxId id, std::uint16_t port) {
  if (!sandboxes_.contains(id)) throw not_on_this_node(id);
  co_return sandboxes_.at(id).vms.back().egress->log_host_port(port);
}

Task<std::optional<Duration>> LocalNode::traffic_idle_time(SandboxId id) {
  if (!sandboxes_.contains(id)) throw not_on_this_node(id);
  const auto last = sandboxes_.at(id).vms.back().egress->last_traffic();
  co_return last ? std::optional<Duration>(monotonic_now() - *last) : std::nullopt;
}

Task<std::vector<EgressDecision>> LocalNode::decisions() {
  DecisionFeed& feed = *egress_setup_.feed;
  co_await feed.grown.until([&] { return !feed.waiting.empty(); });
  co_return std::exchange(feed.waiting, {});
}

Task<std::uint64_t> LocalNode::bytes_stored(TenantArtifacts artifacts) {
  return storage_.bytes_of(std::move(artifacts));
}

LocalNode::SandboxVm* LocalNode::find_vm(const SandboxId& id, const VmId& vm) {
  if (const auto found = sandboxes_.find(id); found != sandboxes_.end()) {
    for (SandboxVm& sandbox_vm : found->second.vms) {
      if (sandbox_vm.vm->id() == vm) return &sandbox_vm;
    }
  }
  return nullptr;
}

Task<std::string> LocalNode::wait_for_exit(SandboxId id, VmId vm) {
  const SandboxVm* sandbox_vm = find_vm(id, vm);
  if (sandbox_vm == nullptr) co_return "its VM is not on its node";
  co_return co_await sandbox_vm->vm->wait_for_exit();
}

Task<std::unique_ptr<async::Stream>> LocalNode::open(SandboxId id, VmId vm) {
  const SandboxVm* sandbox_vm = find_vm(id, vm);
  if (sandbox_vm == nullptr) throw not_on_this_node(id);
  const auto found = sandbox_vm->vm;
  if (found->write_gate().has_stopped_vmm())
    throw write_hold_error(hold_of(*found),
                           "the sandbox stands still until there is room; it can be suspended or deleted");
  co_return co_await async::with_timeout(30s, "reaching the sandbox's agent", found->open());
}

}  // namespace airlock::node
