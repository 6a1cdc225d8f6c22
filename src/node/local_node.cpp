#include "node/local_node.h"

#include <ranges>
#include <thread>

#include "base/guard.h"
#include "base/step.h"

namespace airlock::node {
namespace {

// The owner's files matter more than a start command that no longer works on them.
Task<std::string> restart_services(Vm& vm, const SandboxSpec& spec) {
  const auto error =
      co_await async::attempt(async::within(5min, "its start", start_services(vm, spec.blueprint.profile)));
  co_return error ? error->what() : "";
}

Capacity capacity_for(const NodeOptions& options, const vmm::Traits& vmm) {
  constexpr std::uint64_t kGatewayMib = 16;
  const std::uint64_t host_mib = host_memory_mib();
  if (!options.overcommit)
    return {memory_for_vms_mib(host_mib), options.capacity_wait, vmm.usual_overhead_mib + kGatewayMib};
  return {static_cast<std::uint64_t>(static_cast<double>(host_mib) * *options.overcommit),
          options.capacity_wait};
}

Error not_here(const SandboxId& id) {
  return {Fault::sandbox_gone, "sandbox " + id.str() + " is not on this node"};
}

void require_disks(const fs::path& vm_directory) {
  if (!fs::exists(vm_directory / vmm::file::kDisk) || !fs::exists(vm_directory / vmm::file::kTemplateDisk))
    throw Error(Fault::sandbox_gone, "the sandbox's disk is missing");
}

Error held_back(WriteHold hold, std::string_view consequence) {
  const bool quota = hold == WriteHold::storage_quota;
  return {quota ? Fault::over_quota : Fault::no_space,
          fmt::format("{}, so {}", quota ? "the tenant is at its storage quota" : "the host's disk is full",
                      consequence)};
}

}  // namespace

LocalNode::LocalNode(const Hypervisor& hypervisor, Storage& storage, const NodeOptions& options,
                     GuestSetup guest_setup, EgressSetup egress_setup)
    : hypervisor_(hypervisor),
      storage_(storage),
      guest_setup_(std::move(guest_setup)),
      egress_setup_(std::move(egress_setup)),
      capacity_(capacity_for(options, hypervisor.driver.traits())),
      cache_(hypervisor, storage, guest_setup_, egress_setup_),
      snapshots_(storage, hypervisor.platform),
      pools_(hypervisor, capacity_, guest_setup_, options.pool_size,
             options.pool_memory_mib.value_or(capacity_.guest_mib(0) / 4)),
      spare_jails_(hypervisor, options.spare_jails),
      starts_(size_t{2} * std::max(std::thread::hardware_concurrency(), 1U), 2s) {}

Task<> LocalNode::start() {
  co_await limiter_.check();
  async::detach("limiting guests' writes", limiter_.run());
}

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
  storage_.reserve().allow_shrinking();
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
  const std::uint32_t memory_mib = claim.blueprint.resources.memory_mib;
  const auto vm = co_await Vm::adopt(hypervisor_, claim.vm, memory_mib, capacity_.overdraw(memory_mib));
  vm->owner = {claim.blueprint.tenant, claim.sandbox};
  const auto egress = std::make_shared<Egress>(hypervisor_.launcher, *vm, egress_setup_, claim.egress);
  co_await egress->recall();
  tenancies_[claim.sandbox].vms.push_back({vm, egress, claim.blueprint});
  if (vm->ended()) co_return false;
  const auto error = co_await async::attempt(egress->open());
  // The next server, with more room, can give it its network.
  if (error && error->fault() == Fault::exhausted) error->rethrow();
  if (error) spdlog::error("sandbox {} has no network: {}", claim.sandbox.str(), error->what());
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
    if (!may_retry || !vm->crashed()) error->rethrow();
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
  // Guests that keep running could fill the disk before the next server starts.
  if (tenancies_.empty()) co_await async::offload([this] { storage_.reserve().close(); });
}

Task<Started> LocalNode::create(SandboxSpec spec, Epoch epoch) {
  if (tenancies_.contains(spec.id)) take_over(spec.id, epoch);
  std::optional<Hosted> hosted;
  if (!spec.origin) hosted = co_await claim_pooled(spec);
  const Source source = hosted ? Source::pool : Source::restored;
  if (!hosted) hosted = co_await (spec.origin ? start_saved(spec, *spec.origin) : start_fresh(spec));
  Tenancy& tenancy = tenancies_[spec.id];
  tenancy.epoch = epoch;
  const Hosted& added = tenancy.vms.emplace_back(async::take_result(hosted));
  co_return Started{added.vm->id(), source, added.warning};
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
      tenancies_.contains(spec.id) ? std::optional(tenancies_.at(spec.id).vms.back()) : std::nullopt;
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
  hosted.vm->owner = {spec.blueprint.tenant, spec.id};
  limiter_.note_start(spec.blueprint.tenant);
  // The network comes first, since a saved guest's processes may use it as soon as they thaw.
  co_await hosted.vm->or_destroy([&]() -> Task<> {
    hosted.egress = std::make_shared<Egress>(hypervisor_.launcher, *hosted.vm, egress_setup_, spec.egress);
    hosted.egress->inherit(names, spec.egress_log);
    co_await hosted.egress->open();
    step("network opened");
    co_await hosted.vm->initialize(identity_of(spec.blueprint.profile, spec.env, guest_setup_.environment()));
    if (spec.origin && spec.origin->contents == Contents::disk)
      hosted.warning = co_await restart_services(*hosted.vm, spec);
  }());
  co_return hosted;
}

WriteHold LocalNode::hold_of(const Vm& vm) const {
  const auto& holds = limiter_.report().holds;
  const auto found = vm.owner ? holds.find(vm.owner->sandbox) : holds.end();
  return found == holds.end() ? WriteHold::none : found->second;
}

// A suspend may use the reserve, since it ends a VM. A snapshot or a fork only adds to what is stored.
Task<std::unique_ptr<DiskReserve::Loan>> LocalNode::find_room(const Vm& vm, const CaptureSpec& spec) {
  if (!spec.carry_on) {
    const std::uint64_t disk =
        co_await async::offload([&] { return allocated_bytes(vm.directory() / vmm::file::kDisk); });
    co_return co_await storage_.reserve().borrow(disk + DiskReserve::bytes_to_save(vm.memory_mib()));
  }
  if (const WriteHold hold = hold_of(vm); hold != WriteHold::none)
    throw held_back(hold, "no snapshot can be taken");
  co_await async::offload([this] { require_disk_space(storage_.snapshots(), "a snapshot"); });
  co_return nullptr;
}

Task<> LocalNode::quiesce(Vm& vm, const CaptureSpec& spec) {
  const bool with_memory = spec.contents == Contents::disk_and_memory;
  if (with_memory) co_await snapshots_.require_exact_holes();
  // Or the processes that are held back would write on for as long as the sync takes.
  if (hold_of(vm) != WriteHold::none) co_await vm.freeze();
  const auto writable = co_await vm.write_gate().exempt_save();
  const auto unsynced = co_await async::attempt(vm.sync());
  if (unsynced && (spec.require_sync || !with_memory))
    throw Error(Fault::at_capacity, std::string("the guest did not sync its disk: ") + unsynced->what());
  co_await vm.stop();
  if (with_memory) co_await vm.save();
}

Task<> LocalNode::capture(SandboxId id, CaptureSpec spec, Epoch epoch) {
  const Hosted& first = take_over(id, epoch);
  const Hosted* named = spec.vm ? find_vm(id, *spec.vm) : &first;
  if (named == nullptr) throw not_here(id);
  const Hosted hosted = *named;
  Vm& vm = *hosted.vm;
  const bool with_memory = spec.contents == Contents::disk_and_memory;
  const bool only_a_disk_is_left = vm.ended() && !with_memory;
  if (only_a_disk_is_left) co_await async::offload([&] { require_disks(vm.directory()); });
  const auto loan = co_await find_room(vm, spec);
  if (!only_a_disk_is_left) co_await quiesce(vm, spec);
  const auto draft = snapshots_.draft(spec.id);
  const bool link = only_a_disk_is_left || (loan && loan->is_from_reserve());
  co_await async::offload(
      [&] { draft.take_disk(vm.directory(), link ? DiskTransfer::link : DiskTransfer::copy); });
  step("disk copied");
  const std::string names = hosted.egress->names();
  if (spec.carry_on) co_await async::attempt(vm.carry_on());
  if (with_memory)
    co_await async::offload([&] { draft.take_memory(vm.directory(), names, hosted.last_snapshot); });
  if (with_memory && spec.durability == Durability::lasting) {
    if (Hosted* still = find_vm(id, vm.id())) still->last_snapshot = spec.id;
  }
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
  if (found == tenancies_.end()) throw not_here(id);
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
  take_over(id, epoch);
  // After a rollback that the node has not heard the end of, the second VM is the sandbox's.
  for (const Hosted& hosted : std::vector(tenancies_.at(id).vms)) co_await hosted.egress->replace(egress);
}

Task<std::vector<EgressRecord>> LocalNode::egress_log(SandboxId id, std::int64_t after_sequence) {
  if (!tenancies_.contains(id)) throw not_here(id);
  // A VM that replaces another carries its log on.
  co_return tenancies_.at(id).vms.back().egress->log().after(after_sequence);
}

Task<std::vector<Decision>> LocalNode::decisions() {
  DecisionFeed& feed = *egress_setup_.feed;
  co_await feed.grown.until([&] { return !feed.waiting.empty(); });
  co_return std::exchange(feed.waiting, {});
}

Task<std::uint64_t> LocalNode::bytes_stored(Belongings belongings) {
  co_return co_await async::offload([&] { return storage_.bytes_of(belongings); });
}

LocalNode::Hosted* LocalNode::find_vm(const SandboxId& id, const VmId& vm) {
  if (const auto found = tenancies_.find(id); found != tenancies_.end()) {
    for (Hosted& hosted : found->second.vms) {
      if (hosted.vm->id() == vm) return &hosted;
    }
  }
  return nullptr;
}

Task<std::string> LocalNode::ending(SandboxId id, VmId vm) {
  const Hosted* hosted = find_vm(id, vm);
  if (hosted == nullptr) co_return "its VM is not on its node";
  co_return co_await hosted->vm->ending();
}

Task<std::unique_ptr<async::Stream>> LocalNode::open(SandboxId id, VmId vm) {
  const Hosted* hosted = find_vm(id, vm);
  if (hosted == nullptr) throw not_here(id);
  const auto found = hosted->vm;
  if (found->write_gate().has_stopped_vmm())
    throw held_back(hold_of(*found),
                    "the sandbox stands still until there is room; it can be suspended or deleted");
  co_return co_await async::within(30s, "reaching the sandbox's agent", found->open());
}

}  // namespace airlock::node
