#include "control/sandbox/snapshots.h"

#include "base/failpoint.h"
#include "base/public_id.h"
#include "base/workspace_metadata.h"

namespace airlock::control {

using node::SnapshotContents;
using store::Snapshot;

namespace {

// Fills in everything but the guest's details, which are known only at the capture.
Snapshot snapshot_of(const store::Sandbox& sandbox, SnapshotContents contents) {
  return {.tenant = sandbox.tenant,
          .id = SnapshotId::random(),
          .node = sandbox.node,
          .sandbox = sandbox.id,
          .template_id = TemplateId::random(),
          .tag = kDefaultTag,
          .has_memory = contents == SnapshotContents::disk_and_memory,
          .disk = sandbox.disk,
          .region = sandbox.region,
          .sandbox_name = sandbox.name};
}

}  // namespace

std::string reference_to(const Snapshot& snapshot) {
  return snapshot.name.empty() ? fmt::format("{}:{}", snapshot.template_id.str(), snapshot.tag)
                               : fmt::format("{}/{}:{}", snapshot.team, snapshot.name, snapshot.tag);
}

node::SnapshotOrigin origin_in(const Snapshot& snapshot, SnapshotContents wanted) {
  return {snapshot.id, snapshot.has_memory ? wanted : SnapshotContents::disk,
          "snapshot " + in_quotes(reference_to(snapshot))};
}

Task<> Snapshots::discard(SnapshotId id, NodeId node) {
  if (!co_await async::attempt(fleet_.discard(node, id))) co_return;
  if (const auto error = co_await async::attempt(fleet_.discard(node, id)))
    spdlog::warn("cannot remove the files of snapshot {}: {}", id.str(), error->what());
}

Task<> Snapshots::capture_and_record(LiveSandbox& source, Snapshot& snapshot) {
  std::vector<SnapshotId> unwanted = {snapshot.id};
  std::optional<VmId> vm;
  const auto error = co_await async::attempt([&]() -> Task<> {
    const store::Sandbox captured = co_await source.capture(
        kSnapshot,
        {.id = snapshot.id,
         .contents = snapshot.has_memory ? SnapshotContents::disk_and_memory : SnapshotContents::disk});
    vm = captured.vm;
    snapshot.node = captured.node;
    snapshot.disk = captured.disk;
    snapshot.profile = captured.profile;
    snapshot.resources = captured.resources;
    snapshot.env = captured.env;
    snapshot.metadata = workspace_entries(captured.metadata);
    snapshot.created_at = now();
    co_await fleet_.preserve(snapshot.node, snapshot.tenant, snapshot.id, snapshot.region);
    failpoint("recording a snapshot");
    unwanted = co_await database_.snapshots.put(snapshot, source.record().rules.snapshots_kept);
  }());
  if (!error && vm) co_await failover_.after_snapshot(source, snapshot, *vm);
  // A failed capture is logged as an operation. Nobody would otherwise learn of a failure after the capture.
  if (error && vm && snapshot.rolling)
    source.activity_log.add_event(ActivityLevel::error, "not saved as a snapshot",
                                  {{"cause", error->what()}});
  for (const SnapshotId& id : unwanted) co_await discard(id, snapshot.node);
  if (error) error->rethrow();
}

Task<Snapshot> Snapshots::take(LiveSandbox& source, std::optional<TemplateName> name,
                               SnapshotContents contents) {
  const TenantId tenant = source.record().tenant;
  if (name && co_await database_.templates.find(tenant, name->name))
    throw Error(ErrorCode::already_exists,
                in_quotes(name->name) + " is the name of a template; choose another");
  Snapshot snapshot = snapshot_of(source.record(), contents);
  if (name) {
    snapshot.name = name->name;
    snapshot.tag = name->tag_or_default();
  }
  co_await capture_and_record(source, snapshot);
  if (name) co_return (co_await find(tenant, *name)).value_or(snapshot);
  co_return snapshot;
}

Task<> Snapshots::take_rolling(LiveSandbox& source) {
  Snapshot snapshot = snapshot_of(source.record(), SnapshotContents::disk_and_memory);
  snapshot.rolling = true;
  co_await capture_and_record(source, snapshot);
}

Task<std::optional<Snapshot>> Snapshots::find(TenantId tenant, TemplateName name) {
  auto found = co_await list(tenant, {.name = name.name, .tag = name.tag_or_default(), .limit = 1});
  // The name may be the native API's id. A snapshot that has it as its name takes precedence.
  if (const auto id = parse_public_id<SnapshotId>(name.name); id && found.empty())
    found = co_await list(tenant, {.id = id, .tag = name.tag});
  if (found.empty()) co_return std::nullopt;
  co_return std::move(found.front());
}

Task<std::vector<Snapshot>> Snapshots::list(TenantId tenant, store::SnapshotQuery query) {
  return database_.snapshots.list(std::move(tenant), std::move(query));
}

Task<std::vector<store::Listed<Snapshot>>> Snapshots::search(TenantId tenant, store::SnapshotFilter filter,
                                                             store::PageRequest page) {
  return database_.snapshots.search(std::move(tenant), std::move(filter), std::move(page));
}

Task<std::int64_t> Snapshots::count(TenantId tenant, store::SnapshotFilter filter) {
  return database_.snapshots.count(std::move(tenant), std::move(filter));
}

Task<bool> Snapshots::remove(TenantId tenant, std::string name_or_id) {
  const std::vector<SnapshotId> erased = co_await database_.snapshots.erase_named(tenant, name_or_id);
  for (const SnapshotId& id : erased) co_await discard(id);
  const auto id = parse_public_id<SnapshotId>(name_or_id);
  if (id && erased.empty()) co_return co_await remove_one(tenant, *id);
  co_return !erased.empty();
}

Task<bool> Snapshots::remove_one(TenantId tenant, SnapshotId id) {
  if ((co_await database_.snapshots.erase(tenant, id)).empty()) co_return false;
  co_await discard(id);
  co_return true;
}

Task<> Snapshots::drop_orphaned_rolling() {
  for (const SnapshotId& id : co_await database_.snapshots.erase_orphaned_rolling()) co_await discard(id);
}

}  // namespace airlock::control
