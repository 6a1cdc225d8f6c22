#include "node/local_node.h"

#include <ranges>
#include <thread>

#include "base/guard.h"
#include "base/step.h"

namespace airlock::node {
namespace {

// The owner's files matter more than a start command that no longer works on them.
Task<> restart_services(Vm& vm, const SandboxSpec& spec) {
  const auto error =
      co_await async::attempt(async::within(5min, "its start", start_services(vm, spec.blueprint.profile)));
  if (error) spdlog::warn("sandbox {} has booted, but is not ready: {}", spec.id.str(), error->what());
}

}  // namespace

LocalNode::LocalNode(const Hypervisor& hypervisor, Storage& storage, const NodeOptions& options,
                     GuestSetup guest_setup, EgressSetup egress_setup)
    : hypervisor_(hypervisor),
      storage_(storage),
      guest_setup_(std::move(guest_setup)),
      egress_setup_(std::move(egress_setup)),
      capacity_(static_cast<std::uint64_t>(static_cast<double>(host_memory_mib()) * options.overcommit),
                options.capacity_wait),
      cache_(hypervisor, storage, guest_setup_, egress_setup_),
      snapshots_(storage, hypervisor.platform),
      pools_(hypervisor, capacity_, guest_setup_, options.pool_size,
             options.pool_memory_mib.value_or(capacity_.total_mib() / 4)),
      spare_jails_(hypervisor, options.spare_jails),
      starts_(size_t{2} * std::max(std::thread::hardware_concurrency(), 1U), 2s) {}

Task<> LocalNode::Hosted::destroy() const {
  co_await vm->kill();
  if (egress) co_await async::race(egress->closed(), async::sleep(5s));
  step("VMM killed");
  co_await vm->destroy();
}

Task<std::set<SandboxId>> LocalNode::adopt(std::vector<Claim> claims, std::set<SnapshotId> snapshots) {
  std::set<SandboxId> gone;
  std::set<fs::path> claimed;
  for (const Claim& claim : claims) {
    if (!co_await adopt_one(claim)) gone.insert(claim.sandbox);
    claimed.insert(hypervisor_.vms / claim.vm.str());
  }
  co_await hypervisor_.launcher.end_strays();
  co_await async::offload([&] {
    for (const auto& entry : fs::directory_iterator(hypervisor_.vms)) {
      if (!claimed.contains(entry.path())) fs::remove_all(entry.path());
    }
  });
  co_await snapshots_.keep_only(std::move(snapshots));
  co_return gone;
}

Task<bool> LocalNode::adopt_one(const Claim& claim) {
  const auto vm =
      co_await Vm::adopt(hypervisor_, claim.vm, capacity_.overdraw(claim.blueprint.resources.memory_mib));
  const auto egress = std::make_shared<Egress>(hypervisor_.launcher, *vm, egress_setup_, claim.egress);
  co_await egress->recall();
  tenancies_[claim.sandbox].vms.push_back({vm, egress, claim.blueprint});
  if (vm->ended()) co_return false;
  if (const auto error = co_await async::attempt(egress->open()))
    spdlog::error("sandbox {} has no network: {}", claim.sandbox.str(), error->what());
  co_return true;
}

Task<> LocalNode::require_ready() {
  co_await async::offload([this] { require_disk_space(hypervisor_.vms, "a new sandbox"); });
}

Task<> LocalNode::keep_warm(Blueprint blueprint) {
  // The adopted sandboxes may have filled the host, and the server must start all the same.
  const auto reservation = capacity_.overdraw(blueprint.resources.memory_mib);
  capacity_.require_possible(blueprint.resources.memory_mib);
  co_await cache_.drop_stale();
  auto snapshot = co_await cache_.get(blueprint);
  co_await pools_.keep(blueprint, std::move(snapshot));
  spare_jails_.keep_filled();
}

Task<> LocalNode::prepare(Blueprint blueprint, Output output) {
  const auto reservation =
      co_await capacity_.reserve(blueprint.resources.memory_mib, Capacity::Wait::as_long_as_it_takes);
  co_await cache_.get(blueprint, std::move(output));
}

Task<> LocalNode::pool_only(std::set<Digest> disks) {
  co_await pools_.close_where([&](const Blueprint& blueprint) { return !disks.contains(blueprint.disk); });
}

Task<> LocalNode::with_builder(Blueprint blueprint, std::optional<fs::path> disk, EgressSpec egress,
                               std::function<Task<>(Vm&)> work) {
  const Resources size = blueprint.resources;
  const auto reservation = co_await capacity_.reserve(size.memory_mib, Capacity::Wait::as_long_as_it_takes);
  const auto snapshot = co_await cache_.get(std::move(blueprint), {}, image::Purpose::builder);
  const SnapshotFiles files{.directory = snapshot->files.directory, .disk = std::move(disk)};
  // One that crashes as it is restored gets one more try, as in start_with_retry.
  for (bool may_retry = true;; may_retry = false) {
    const auto vm = co_await Vm::start(hypervisor_, {.origin = files, .resources = size, .durable = false});
    builders_.insert(vm);
    const Guard forget([&] { builders_.erase(vm); });
    const auto error = co_await async::attempt(vm->or_destroy([&]() -> Task<> {
      co_await std::make_shared<Egress>(hypervisor_.launcher, *vm, egress_setup_, egress)->open();
      co_await vm->initialize({});
      may_retry = false;
      co_await work(*vm);
    }()));
    if (!error) co_return co_await vm->destroy();
    if (!may_retry || !vm->crashed()) throw Error(*error);
  }
}

std::vector<std::uint32_t> LocalNode::tenant_sizes() const {
  std::vector<std::uint32_t> sizes;
  sizes.reserve(tenancies_.size());
  for (const auto& [id, tenancy] : tenancies_) {
    for (const Hosted& hosted : tenancy.vms | std::views::take(1))
      sizes.push_back(hosted.blueprint.resources.memory_mib);
  }
  return sizes;
}

Task<> LocalNode::stop_starting() {
  capacity_.close();
  co_await async::both(pools_.close(), spare_jails_.close());
  for (const auto& vm : std::set(builders_)) co_await vm->destroy();
}

Task<> LocalNode::hand_over() {
  co_await cache_.end_boots();
  for (const auto& [id, tenancy] : std::map(tenancies_)) co_await tenancy.vms.front().egress->write_down();
}

Task<Started> LocalNode::create(SandboxSpec spec, Epoch epoch) {
  if (tenancies_.contains(spec.id)) take_over(spec.id, epoch);
  std::optional<Hosted> hosted;
  if (!spec.origin) hosted = co_await claim_pooled(spec);
  const Source source = hosted ? Source::pool : Source::restored;
  if (!hosted) hosted = co_await (spec.origin ? start_saved(spec, *spec.origin) : start_fresh(spec));
  Tenancy& tenancy = tenancies_[spec.id];
  tenancy.epoch = epoch;
  co_return Started{tenancy.vms.emplace_back(async::take_result(hosted)).vm->id(), source};
}

Task<std::optional<LocalNode::Hosted>> LocalNode::claim_pooled(const SandboxSpec& spec) {
  while (const auto taken = pools_.take(spec.blueprint)) {
    std::optional<Hosted> hosted;
    const auto error = co_await async::attempt(async::keep_result(
        hand_to_owner({.vm = taken->vm, .blueprint = spec.blueprint}, spec, taken->names), hosted));
    if (!error) co_return hosted;
    spdlog::warn("a pooled VM was of no use: {}", error->what());
  }
  co_return std::nullopt;
}

Task<LocalNode::Hosted> LocalNode::start_fresh(const SandboxSpec& spec) {
  const Resources& resources = spec.blueprint.resources;
  auto reservation = co_await capacity_.reserve(resources.memory_mib);
  const auto snapshot = co_await cache_.get(spec.blueprint);
  if (spec.worth_pooling) pools_.note_miss(spec.blueprint, snapshot);
  co_return co_await start_for_owner(
      {.origin = snapshot->files, .resources = resources, .reservation = std::move(reservation)},
      {.blueprint = spec.blueprint}, spec, snapshot->names);
}

Task<LocalNode::Hosted> LocalNode::start_saved(SandboxSpec& spec, SnapshotOrigin origin) {
  const Resources& resources = spec.blueprint.resources;
  const std::optional<Hosted> outgoing =
      tenancies_.contains(spec.id) ? std::optional(find(spec.id)) : std::nullopt;
  // The one that it replaces is about to give as much back.
  std::optional<Capacity::Reservation> reservation;
  reservation.emplace(outgoing ? capacity_.overdraw(resources.memory_mib)
                               : co_await capacity_.reserve(resources.memory_mib));
  const auto snapshot = co_await snapshots_.open(origin);
  if (outgoing) {
    // A guest that hangs is a reason to roll back, so this does not wait for its agent.
    if (!outgoing->vm->ended()) co_await outgoing->vm->pause();
    spec.egress_log = outgoing->egress->log().after(0);
  }
  co_return co_await start_for_owner(
      {.origin = snapshot->origin,
       .resources = resources,
       .reservation = async::take_result(reservation),
       .platform = snapshot->platform},
      {.blueprint = spec.blueprint, .flat_memory = snapshot->flat, .last_snapshot = origin.id}, spec,
      snapshot->names);
}

Task<LocalNode::Hosted> LocalNode::start_for_owner(VmPlan plan, Hosted hosted, const SandboxSpec& spec,
                                                   std::string names) {
  std::optional<Hosted> started;
  co_await starts_.run(spare_jails_.during(async::keep_result(
      start_with_retry(std::move(plan), std::move(hosted), spec, std::move(names)), started)));
  co_return async::take_result(started);
}

// Under QEMU on an overloaded host, a rare guest crashes in its first moment, from a snapshot that is sound.
// And a spare jail's VMM may have died a moment before it was taken.
Task<LocalNode::Hosted> LocalNode::start_with_retry(VmPlan plan, Hosted hosted, const SandboxSpec& spec,
                                                    std::string names) {
  const Origin origin = plan.origin;
  const std::optional<Platform> platform = plan.platform;
  const auto spare = spare_jails_.take();
  try {
    hosted.vm = co_await Vm::start(hypervisor_, std::move(plan), spare);
    co_return co_await hand_to_owner(hosted, spec, names);
  } catch (const Error& error) {
    if (hosted.vm ? !hosted.vm->crashed() : !spare || error.fault() != Fault::internal) throw;
    spdlog::warn("{}, and gets one more try: {}",
                 hosted.vm ? "a guest crashed as it was restored" : "a start failed in a spare jail",
                 error.what());
  }
  const Resources& size = spec.blueprint.resources;
  hosted.vm = co_await Vm::start(hypervisor_, {.origin = origin,
                                               .resources = size,
                                               .reservation = capacity_.overdraw(size.memory_mib),
                                               .platform = platform});
  co_return co_await hand_to_owner(hosted, spec, names);
}

Task<LocalNode::Hosted> LocalNode::hand_to_owner(Hosted hosted, const SandboxSpec& spec, std::string names) {
  // The network comes first, since a saved guest's processes may use it as soon as they thaw.
  co_await hosted.vm->or_destroy([&]() -> Task<> {
    hosted.egress = std::make_shared<Egress>(hypervisor_.launcher, *hosted.vm, egress_setup_, spec.egress);
    hosted.egress->inherit(names, spec.egress_log);
    co_await hosted.egress->open();
    step("network opened");
    co_await hosted.vm->initialize(identity_of(spec.blueprint.profile, spec.env, guest_setup_.environment()));
    if (spec.origin && spec.origin->contents == Contents::disk) co_await restart_services(*hosted.vm, spec);
  }());
  co_return hosted;
}

Task<> LocalNode::capture(SandboxId id, CaptureSpec spec, Epoch epoch) {
  const Hosted hosted = take_over(id, epoch);
  Vm& vm = *hosted.vm;
  const bool with_memory = spec.contents == Contents::disk_and_memory;
  const bool only_a_disk_is_left = vm.ended() && !with_memory;
  if (!only_a_disk_is_left) {
    co_await snapshots_.require_room(spec.contents);
    const auto unsynced = co_await async::attempt(vm.sync());
    if (unsynced && (spec.require_sync || !with_memory))
      throw Error(Fault::at_capacity, std::string("the guest did not sync its disk: ") + unsynced->what());
    co_await vm.stop();
    if (with_memory) co_await vm.save();
  }
  const auto draft = snapshots_.draft(spec.id);
  co_await async::offload([&] { draft.take_disk(vm.directory(), only_a_disk_is_left); });
  step("disk copied");
  const std::string names = hosted.egress->names();
  if (spec.carry_on) co_await async::attempt(vm.carry_on());
  if (with_memory)
    co_await async::offload([&] { draft.take_memory(vm.directory(), names, hosted.last_snapshot); });
  if (with_memory && spec.durability == Durability::lasting) find(id).last_snapshot = spec.id;
  co_await snapshots_.seal(draft,
                           {.id = spec.id,
                            .tenant = hosted.blueprint.tenant,
                            .created_at = now(),
                            .template_disk = hosted.blueprint.disk,
                            .resources = hosted.blueprint.resources,
                            .needs = with_memory ? std::optional(vm.platform()) : std::nullopt},
                           spec.durability);
}

Task<std::vector<EgressRecord>> LocalNode::conform(Holding holding, Epoch epoch) {
  std::vector<EgressRecord> log;
  if (!tenancies_.contains(holding.sandbox)) co_return log;
  take_over(holding.sandbox, epoch);
  std::vector<Hosted>& vms = tenancies_.at(holding.sandbox).vms;
  for (const Hosted& hosted : std::vector(vms)) {
    if (hosted.vm->id() == holding.vm) continue;
    co_await hosted.destroy();
    if (!holding.vm) log = hosted.egress->log().after(0);
    std::erase_if(vms, [&](const Hosted& each) { return each.vm == hosted.vm; });
  }
  if (vms.empty()) {
    tenancies_.erase(holding.sandbox);
  } else if (const auto vm = vms.front().vm; !vm->ended()) {
    co_await (holding.paused ? vm->stop() : vm->carry_on());
    if (holding.paused) vm->drop_calls();
  }
  co_return log;
}

LocalNode::Hosted& LocalNode::find(const SandboxId& id) {
  const auto found = tenancies_.find(id);
  if (found == tenancies_.end())
    throw Error(Fault::sandbox_gone, "sandbox " + id.str() + " is not on this node");
  return found->second.vms.front();
}

LocalNode::Hosted& LocalNode::take_over(const SandboxId& id, Epoch epoch) {
  Hosted& hosted = find(id);
  Epoch& obeyed = tenancies_.at(id).epoch;
  if (epoch < obeyed) throw Error(Fault::conflict, "a later operation has taken over sandbox " + id.str());
  obeyed = epoch;
  return hosted;
}

Task<> LocalNode::set_egress(SandboxId id, EgressSpec egress, Epoch epoch) {
  const auto current = take_over(id, epoch).egress;
  co_await current->replace(std::move(egress));
}

Task<std::vector<EgressRecord>> LocalNode::egress_log(SandboxId id, std::int64_t after_sequence) {
  co_return find(id).egress->log().after(after_sequence);
}

Task<std::vector<Decision>> LocalNode::decisions() {
  DecisionFeed& feed = *egress_setup_.feed;
  co_await feed.grown.until([&] { return !feed.waiting.empty(); });
  co_return std::exchange(feed.waiting, {});
}

Task<std::uint64_t> LocalNode::bytes_stored(Belongings belongings) {
  co_return co_await async::offload([&] { return storage_.bytes_of(belongings); });
}

Task<std::string> LocalNode::ending(SandboxId id, VmId vm) {
  if (const auto found = tenancies_.find(id); found != tenancies_.end()) {
    for (const Hosted& hosted : found->second.vms) {
      if (hosted.vm->id() == vm) co_return co_await hosted.vm->ending();
    }
  }
  co_return "its VM is not on its node";
}

Task<std::unique_ptr<async::Stream>> LocalNode::open(SandboxId id) {
  const auto vm = find(id).vm;
  co_return co_await async::within(30s, "reaching the sandbox's agent", vm->open());
}

}  // namespace airlock::node
