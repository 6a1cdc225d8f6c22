#include "control/sandbox/factory.h"

#include <thread>

#include "base/scope_guard.h"
#include "base/workspace_metadata.h"
#include "control/sandbox/limits.h"

namespace airlock::control {

using node::SnapshotContents;
using store::Sandbox;

namespace {

// A store::Build or a store::Snapshot.
template <class Origin>
Sandbox sandbox_from(const Origin& origin, const Digest& disk) {
  // An image's labels can be large, and no sandbox needs them.
  GuestProfile profile = origin.profile;
  profile.image_config.clear();
  return {.tenant = origin.tenant,
          .id = SandboxId::random_uuid(),
          .node = unplaced(),
          .template_id = origin.template_id,
          .template_name = origin.name,
          .disk = disk,
          .profile = std::move(profile)};
}

Sandbox child_of(Sandbox parent, const KeyId& key, std::chrono::seconds lifetime) {
  parent.created_by = key;
  parent.forked_from = std::exchange(parent.id, SandboxId::random_uuid());
  parent.from_snapshot.reset();
  // A name identifies a sandbox, so the child cannot share it.
  parent.name.clear();
  parent.state = State::creating;
  parent.epoch = 0;
  parent.vm.reset();
  parent.fallback.reset();
  parent.rules.lifetime = lifetime;
  parent.rules.snapshot_every = {};
  parent.rules.snapshots_kept = 0;
  return parent;
}

}  // namespace

Task<node::VmConfig> SandboxFactory::vm_config_for(TenantId tenant, std::string template_name) {
  store::Build build = co_await templates_.require(tenant, template_name);
  co_return node::VmConfig{tenant, async::take_result(build.disk), build.profile, build.resources};
}

Task<CreatePlan> SandboxFactory::plan(store::Key key, CreateRequest request) {
  const TenantId& tenant = key.tenant;
  require_valid_lifetime(request.rules.lifetime);
  require_valid_environment(request.env);
  const auto name = TemplateName::parse(request.from_template);
  if (request.region.empty() && request.metadata.contains(kRegionKey))
    request.region = request.metadata.at(kRegionKey);
  std::optional<Sandbox> record;
  std::optional<node::SnapshotOrigin> origin;
  bool worth_pooling = false;
  if (auto found = name ? co_await templates_.resolve_own_or_public(tenant, *name) : std::nullopt) {
    found->tenant = tenant;
    record = sandbox_from(*found, async::take_result(found->disk));
    Resources template_size = found->resources;
    template_size.disk_mib = request.disk_mib.value_or(template_size.disk_mib);
    record->resources = resized(template_size, request.cpus, request.memory_mib, SnapshotContents::disk);
    require_within_maximum(record->resources, found->max_cpus, found->max_memory_mib);
    worth_pooling = record->resources == found->resources;
  } else if (const auto snapshot = name ? co_await snapshots_.find(tenant, *name) : std::nullopt) {
    record = sandbox_from(*snapshot, snapshot->disk);
    record->from_snapshot = snapshot->id;
    origin = origin_in(*snapshot, request.contents);
    record->resources = resized(snapshot->resources, request.cpus, request.memory_mib, origin->contents);
    if (request.disk_mib.value_or(record->resources.disk_mib) != record->resources.disk_mib) {
      throw Error(ErrorCode::invalid_argument, fmt::format("the disk of {} has {} MiB, and cannot be changed",
                                                           origin->label, record->resources.disk_mib));
    }
    request.env.insert(snapshot->env.begin(), snapshot->env.end());
    if (workspace_entries(request.metadata).empty())
      request.metadata.insert(snapshot->metadata.begin(), snapshot->metadata.end());
    if (request.region.empty()) request.region = snapshot->region;
    if (!snapshot->region.empty() && request.region != snapshot->region)
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("{} stays in the region {}", origin->label, in_quotes(snapshot->region)));
  } else if (request.from_template == kBaseTemplate) {
    throw Error(ErrorCode::unavailable,
                "there is no template 'base' yet; a cluster gets it from its first node");
  } else {
    throw Error(ErrorCode::not_found, "template " + in_quotes(request.from_template) + " not found");
  }
  record->volumes = co_await volumes_.resolve(tenant, std::move(request.volumes), request.region);
  fleet_.require_region(request.region);
  record->region = std::move(request.region);
  record->metadata = std::move(request.metadata);
  record->env = std::move(request.env);
  record->rules = request.rules;
  record->ingress = std::move(request.ingress);
  record->name = std::move(request.name);
  record->non_string_metadata = std::move(request.non_string_metadata);
  record->created_by = key.id;
  require_room_for_commands(*record);
  registry_.require_open();
  co_await database_.sandboxes.require_free_name(*record);
  co_await services_.quotas.require_room(*record);
  co_await services_.quotas.require_storage(tenant);
  json::object policy = co_await services_.policies.resolve(std::move(request.policy), vm_config_of(*record));
  co_return CreatePlan{*std::move(record), std::make_shared<const DecryptedPolicy>(std::move(policy)),
                       std::move(origin), worth_pooling};
}

Task<CreateResult> SandboxFactory::create(CreatePlan plan) {
  Sandbox& record = plan.record;
  // A fork already has its parent's node, where the capture is.
  if (record.node == unplaced()) {
    const Placement place = co_await fleet_.choose(
        {vm_config_of(record), record.region, plan.origin, std::nullopt, record.volumes});
    record.node = place.node;
    record.isolation = place.isolation;
  }
  registry_.require_open();
  const SandboxId id = record.id;
  record.token_seed = hex(random_bytes(32));
  record.sealed_policy = services_.policies.seal(plan.policy->document, id);
  record.created_at = record.updated_at = now();
  const auto live = std::make_shared<LiveSandbox>(services_, std::move(record), plan.policy);
  registry_.add(live);
  ScopeGuard abandon([&] { registry_.remove(id); });
  std::optional<node::StartSource> source;
  if (const auto error = co_await async::attempt(
          async::store_result(live->create(std::move(plan.origin), plan.worth_pooling), source))) {
    const auto unerased = co_await async::attempt(database_.sandboxes.erase(id));
    if (unerased && unerased->code() == ErrorCode::unavailable)
      services_.tasks.spawn("erasing a failed create", store::retry_while_unavailable([this, id] {
                              return database_.sandboxes.erase(id);
                            }));
    error->rethrow();
  }
  abandon.dismiss();
  services_.metrics.count_create(source == node::StartSource::pool);
  registry_.supervise(live, SupervisionCause::created);
  co_return CreateResult{live->record(), async::take_result(source)};
}

Task<std::vector<ForkResult>> SandboxFactory::fork(store::Key key, SandboxId id, std::int64_t count,
                                                   std::chrono::seconds lifetime) {
  require_valid_fork_count(count);
  require_valid_lifetime(lifetime);
  const auto live = co_await registry_.find_and_resume(key.tenant, id);
  Sandbox parent = live->record();
  // Each child gets its own disk, so this snapshot need not survive a power cut.
  const node::SnapshotOrigin origin{SnapshotId::random(), SnapshotContents::disk_and_memory,
                                    "the fork of " + id.str()};
  std::vector<ForkResult> results;
  std::optional<Error> no_room;
  std::shared_ptr<const DecryptedPolicy> policy;
  const auto start_child = [&](size_t /*index*/) -> Task<> {
    std::optional<CreateResult> child;
    // Once the host is full, each further child would wait for room as long again.
    auto error = no_room;
    if (!error) {
      error = co_await async::attempt(
          async::store_result(create({child_of(parent, key.id, lifetime), policy, origin}), child));
    }
    if (error && error->code() == ErrorCode::at_capacity) no_room = error;
    results.push_back(error ? ForkResult(*error) : ForkResult(async::take_result(child).sandbox));
  };
  const auto error = co_await async::attempt([&]() -> Task<> {
    parent = co_await live->capture(kFork, {.id = origin.id, .durability = node::Durability::temporary});
    policy = live->policy_in(parent);
    const size_t width = size_t{2} * std::max(std::thread::hardware_concurrency(), 1U);
    co_await async::for_each_index(static_cast<size_t>(count), width, start_child);
  }());
  co_await snapshots_.discard(origin.id, parent.node);
  if (error) error->rethrow();
  co_return results;
}

}  // namespace airlock::control
