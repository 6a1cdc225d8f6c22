#include "control/control_plane.h"

namespace airlock::control {

namespace {

// A server starts even if its disk is too full for this.
Task<bool> try_sealing_columns(store::Database& database) {
  std::optional<bool> done;
  if (const auto error =
          co_await async::attempt(async::store_result(database.reencryption.start_sealing_columns(), done))) {
    spdlog::warn("cannot encrypt the variables that are stored in clear yet: {}", error->what());
  }
  co_return done.value_or(false);
}

Task<> keep_trying_to_seal_columns(store::Database& database) {
  for (Duration pause = 2s;; pause = std::min<Duration>(pause * 2, 1min)) {
    co_await async::sleep(pause);
    if (co_await try_sealing_columns(database)) co_return;
  }
}

Task<> erase_old_records(store::Database& database, Snapshots& snapshots) {
  // Long enough for a client to come and ask why its sandbox is gone.
  const Time limit = now() - 24h;
  co_await database.sandboxes.erase_ended_before(limit);
  co_await snapshots.drop_orphaned_rolling();
  co_await database.async_operations.erase_ended_before(limit);
  co_await database.replies.erase_before(limit);
  co_await database.events.erase_before(now() - kEventRetention);
}

Task<> keep_erasing_old_records(store::Database& database, Snapshots& snapshots) {
  for (;;) {
    const auto error = co_await async::attempt(erase_old_records(database, snapshots));
    if (error) spdlog::warn("cannot erase the records of old sandboxes: {}", error->what());
    co_await async::sleep(10min);
  }
}

}  // namespace

ControlPlane::ControlPlane(const Backends& backends, const ControlOptions& options)
    : tenants(backends.database, backends.peers),
      keys(backends.database, backends.peers),
      external_secrets(options.secret_sources, tenants),
      secrets(backends.database, backends.sealer, backends.peers, external_secrets),
      audit(backends.audit_log, tenants, keys, secrets, metrics, options.audit),
      events(backends.database, audit),
      quotas(tenants, backends.database, backends.fleet, metrics),
      package_sources(backends.fleet),
      identity(backends.database, backends.sealer, options.issuer_url),
      policies(secrets, backends.outbound, identity, backends.sealer, package_sources, options.presets),
      outbound(backends.outbound),
      sandbox_events(backends.database),
      webhooks(backends.database, backends.sealer, outbound),
      webhook_dispatcher(backends.database, backends.sealer, outbound, tasks),
      services{backends.database, backends.fleet, backends.peers, backends.ownership,
               backends.failover, policies,       quotas,         audit,
               metrics,           events,         tasks,          options.default_resources},
      builds(services, templates, snapshots, backends.builder, backends.sealer, options.builders),
      volumes(services, backends.sealer),
      ports(registry, guests, options.allows_host_ports),
      sessions(registry, guests, processes, tasks, size_t{options.max_session_memory_mib} << 20U),
      idempotency(services, tenants, backends.sealer, options.max_replies_mib) {
  backends.database.use_key(backends.sealer);
}

Task<> ControlPlane::load(std::string bootstrap_key, std::vector<std::string> other_bootstrap_keys) {
  other_bootstrap_keys.push_back(std::move(bootstrap_key));
  co_await tenants.load();
  co_await keys.load(tenants.named(kDefaultTenant).id, std::move(other_bootstrap_keys));
  co_await secrets.load();
  if (!co_await try_sealing_columns(services.database))
    tasks.spawn("encrypting variables", keep_trying_to_seal_columns(services.database));
  co_await audit.start(services.fleet, tasks);
}

Task<> ControlPlane::adopt_sandboxes(NodeId id, node::InProcessNode& node) {
  std::vector<store::Sandbox> records = co_await services.database.sandboxes.unfinished_on(id);
  const std::vector<SnapshotId> listed = co_await services.database.snapshots.ids_on(id);
  std::set<SnapshotId> kept(listed.begin(), listed.end());
  std::vector<node::AdoptionRequest> claims;
  for (const store::Sandbox& sandbox : records) {
    if (sandbox.snapshot) kept.insert(*sandbox.snapshot);
    if (sandbox.vm) claims.push_back(co_await adoption_request_for(sandbox, policies));
  }
  const std::set<SandboxId> without_vmm = co_await node.adopt(std::move(claims), std::move(kept));
  co_await volumes.remove_disks_without_records();
  co_await services.database.ownership.close_interrupted();
  // If the disk is too full for this, it is tried again in a moment.
  co_await async::attempt(events.recover(now()));
  for (store::Sandbox& sandbox : records) {
    sandbox.starting_mib = 0;
    const SupervisionCause arrival =
        without_vmm.contains(sandbox.id) ? SupervisionCause::found_dead : SupervisionCause::adopted;
    if (kAlive.has(sandbox.state)) registry.take_over(std::move(sandbox), arrival);
  }
}

void ControlPlane::start() {
  tasks.spawn("erasing old records", keep_erasing_old_records(services.database, snapshots));
  tasks.spawn("recovering lifecycle events", events.keep_recovering());
  tasks.spawn("enforcing storage quotas", quotas.keep_limiting_storage());
  tasks.spawn("reporting held writes", monitor.keep_reporting_holds());
  tasks.spawn("closing the connections of expired keys", keys.keep_closing_expired());
  tasks.spawn("renewing identity tokens", egress.keep_renewing_identity_tokens());
  tasks.spawn("refreshing secrets", egress.keep_refreshing_secrets());
  tasks.spawn("delivering to webhooks", webhook_dispatcher.keep_dispatching());
  builds.start();
}

Task<> ControlPlane::flush_audit_log() {
  if (const auto error = co_await async::attempt(audit.flush()))
    spdlog::error("the last audit records are lost: {}", error->what());
}

}  // namespace airlock::control
