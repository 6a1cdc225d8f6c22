#include "control/sandbox/sandboxes.h"

#include "control/sandbox/limits.h"

namespace airlock::control {

using std::chrono::seconds;
using store::Sandbox;

Task<Sandbox> Sandboxes::get(TenantId tenant, SandboxId id) {
  co_return (co_await registry_.find(tenant, id))->record();
}

Task<std::vector<Sandbox>> Sandboxes::list(TenantId tenant, store::SandboxQuery query) {
  return database_.sandboxes.list(std::move(tenant), std::move(query));
}

Task<std::vector<store::Listed<Sandbox>>> Sandboxes::search(std::vector<TenantId> tenants,
                                                            std::set<State> states,
                                                            store::SandboxFilter filter,
                                                            store::PageRequest page) {
  // One query for each tenant, because the table's indexes order only one tenant's sandboxes.
  std::vector<store::Listed<Sandbox>> found;
  for (const TenantId& tenant : tenants) {
    auto own = co_await database_.sandboxes.search(tenant, states, filter, page);
    if (own.empty()) continue;
    const bool is_first = found.empty();
    std::ranges::move(own, std::back_inserter(found));
    if (!is_first) sort_as_listed(found, page);
    if (std::ssize(found) > page.limit) found.erase(found.begin() + page.limit, found.end());
  }
  co_return found;
}

Task<store::StateCounts> Sandboxes::count(std::vector<TenantId> tenants, std::set<State> states,
                                          store::SandboxFilter filter) {
  store::StateCounts counts;
  for (const TenantId& tenant : tenants) {
    for (const auto& [state, number] : co_await database_.sandboxes.count(tenant, states, filter))
      counts[state] += number;
  }
  co_return counts;
}

Task<store::Lineage> Sandboxes::lineage(TenantId tenant, SandboxId id) {
  store::Lineage lineage = co_await database_.lineage.find(tenant, id);
  if (lineage.relatives.empty()) throw Error(ErrorCode::not_found, "sandbox " + id.str() + " not found");
  co_return lineage;
}

Task<> Sandboxes::set_lifetime(TenantId tenant, SandboxId id, seconds from_now, Deadline rule) {
  // Zero means that the deadline is now.
  if (from_now != 0s) require_valid_lifetime(from_now);
  co_await (co_await registry_.find_and_resume(tenant, id))->set_deadline(from_now, rule);
}

Task<> Sandboxes::set_retention(TenantId tenant, SandboxId id, seconds retention) {
  const auto live = co_await registry_.find(tenant, id);
  co_await live->change(kSetRules, [&](Sandbox& draft) -> Task<> {
    draft.rules.retention = retention;
    co_return;
  });
}

Task<> Sandboxes::pause(TenantId tenant, SandboxId id) {
  co_await (co_await registry_.find_and_resume(tenant, id))->pause();
}

Task<> Sandboxes::suspend(TenantId tenant, SandboxId id, SuspendRequest request) {
  const auto live = co_await registry_.find_stable(tenant, id);
  co_await (live->record().resume_ttl > 0s ? live->keep_suspended(request.contents) : live->suspend(request));
}

Task<Sandbox> Sandboxes::wake(TenantId tenant, SandboxId id, WakeRequest request) {
  require_valid_lifetime(request.lifetime);
  const auto live = co_await registry_.find(tenant, id);
  co_await live->wake(request);
  co_return live->record();
}

Task<> Sandboxes::wake_with_default_lifetime(TenantId tenant, SandboxId id, node::SnapshotContents contents) {
  const auto live = co_await registry_.find_stable(tenant, id);
  co_await live->wake({live->auto_wake_lifetime(), contents});
}

Task<ConnectResult> Sandboxes::connect(TenantId tenant, SandboxId id, WakeRequest request) {
  require_valid_lifetime(request.lifetime);
  const auto live = co_await registry_.find_stable(tenant, id);
  const bool asleep = live->record().state != State::running;
  if (!asleep)
    resized(live->record().resources, request.cpus, request.memory_mib,
            node::SnapshotContents::disk_and_memory);
  co_await (asleep ? live->wake(request) : live->set_deadline(request.lifetime, Deadline::only_extend));
  co_return ConnectResult{live->record(), asleep};
}

Task<store::Snapshot> Sandboxes::snapshot(TenantId tenant, SandboxId id, std::optional<TemplateName> name,
                                          node::SnapshotContents contents) {
  const auto live = co_await registry_.find_and_resume(tenant, id);
  co_return co_await snapshots_.take(*live, std::move(name), contents);
}

Task<Sandbox> Sandboxes::roll_back(TenantId tenant, SandboxId id, std::string snapshot,
                                   node::SnapshotContents contents, std::optional<seconds> lifetime) {
  if (lifetime) require_valid_lifetime(*lifetime);
  const auto found = co_await snapshots_.find(tenant, TemplateName::require(snapshot));
  const auto live = co_await registry_.find(tenant, id);
  if (!found) throw Error(ErrorCode::not_found, "snapshot " + in_quotes(snapshot) + " not found");
  co_await live->roll_back(*found, origin_in(*found, contents), lifetime);
  co_return live->record();
}

Task<> Sandboxes::remove(TenantId tenant, SandboxId id) {
  const auto error = co_await async::attempt(
      [&]() -> Task<> { co_await (co_await registry_.find(tenant, id))->end(kDelete); }());
  if (!error) co_return;
  // A failed sandbox has only its record and its rolling snapshots left.
  const store::Operation operation{
      .id = OperationId::random(),
      .kind = std::string(kDelete.kind),
      .started_at = now(),
      .event = serialize(json::object{{"kind", kDelete.kind}, {"state", name_of(State::deleted)}})};
  if (error->code() != ErrorCode::not_found ||
      !co_await database_.sandboxes.delete_failed(tenant, id, operation))
    error->rethrow();
  services_.events.publish({tenant, id, operation.id, operation.kind, {}, operation.event, now()});
  co_await snapshots_.drop_orphaned_rolling();
}

}  // namespace airlock::control
