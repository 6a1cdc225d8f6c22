// `airlock serve`, as a server on its own.
#include <unistd.h>

#include "base/files.h"
#include "cli/cluster/commands.h"
#include "cli/control_plane.h"
#include "cli/logging.h"
#include "cli/machine.h"
#include "cli/stop_signal.h"
#include "control/limits.h"
#include "control/one_host.h"

namespace airlock::cli {
namespace {

// What only root can open or read.
struct Entrance {
  Fd listener;
  std::string api_key;
  Secret storage_key;
  api::ingress::DoorSetup door;
  std::optional<control::SyslogTarget> syslog;
};

Task<> serve_alone(Inheritance inheritance, Entrance entrance, const ServeOptions& options) {
  StopSignal stop_signal;
  async::Descriptor listener(std::move(entrance.listener));
  const fs::path store = inheritance.store;
  const Sealer sealer(entrance.storage_key);
  Machine machine(std::move(inheritance), options, guest_authority_in(store, sealer));
  store::when_disk_is_full([&] { return machine.storage().reserve().release_for_records(); });
  store::Database database(store / "airlock.db");
  store::AuditFile audit_file(store / "audit.db");
  co_await machine.start(!async::Endpoint::bound_to(listener.fd()).is_loopback());

  node::LocalNode& node = machine.node();
  const NodeId node_id = co_await database.node_named("local");
  control::OneHost fleet(node_id, node);
  control::Peers no_peers;
  build::Caches caches(machine.storage(), [&] { return database.disks_in_use(store::DiskUsers::any); });
  build::LocalBuilder builder(machine.workshop(), machine.storage(), caches);
  ControlPlane plane(
      {database, audit_file, sealer, fleet, no_peers, builder, machine.egress().presets, entrance.door},
      options);
  co_await plane.load(entrance.api_key);
  if (const auto& target = entrance.syslog)
    async::detach("exporting to syslog", control::export_to_syslog(plane.audit, plane.metrics, *target));
  const Digest& base = machine.storage().stock().base_disk.digest;
  for (const auto& [id, each] : plane.tenants.all()) co_await plane.templates.put_base(id, base);
  co_await plane.sandboxes.adopt(node_id, node);
  plane.sandboxes.start();

  std::optional<control::Parting> parting;
  if (!options.only_to_suspend) {
    const TenantId tenant = plane.tenants.named(control::kFirstTenant).id;
    const store::Build usual = co_await plane.templates.require(tenant, control::kBaseTemplate);
    co_await node.keep_warm({tenant, base, usual.profile, usual.resources});
    async::detach("keeping the caches", caches.keep_within(options.workshop.cache_budget_mib * kMiB));
    co_await async::race(plane.serve(listener, "`airlock env` prints the key"),
                         async::keep_result(stop_signal.next(), parting));
  }
  listener.close();
  co_await async::both(plane.sandboxes.stop(parting.value_or(control::Parting::suspend)),
                       node.stop_starting());
  co_await node.hand_over();
  co_await plane.flush();
  spdlog::info(
      parting == control::Parting::leave_running
          ? "stopped; any sandboxes keep running for the next server, and `airlock down` suspends them"
          : "stopped");
  // Open connections still refer to what is on this frame, so it must not unwind.
  std::_Exit(0);
}

void run_alone(const DataDir& data, const ServeOptions& options) {
  control::require_valid(options.resources);
  const auto endpoint = async::Endpoint::parse(options.listen);
  EgressOptions egress = EgressOptions::from(options.egress);
  Entrance entrance{.door = door_setup_from(options.door), .syslog = syslog_target_of(options.records)};
  require_root("make jails for sandboxes");
  if (data.is_nodes())
    throw Error(Fault::conflict,
                data.path().string() + " is a cluster node's; choose another data directory");
  data.create(jail::service_account());
  const Fd lock = data.lock_for_server();
  data.withdraw_announcement();
  entrance.listener = async::listen_on(endpoint);
  entrance.api_key = data.api_key();
  entrance.storage_key = data.storage_key();
  if (!options.only_to_suspend) add_own_authority(entrance.door, options.door, data);
  // Clients that come before the server is ready wait in the socket's backlog.
  data.announce({::getpid(),
                 "http://" + async::Endpoint::bound_to(entrance.listener.get()).reachable_locally().text(),
                 entrance.door.domain.text()});
  async::run(
      serve_alone(give_up_root(data, lock, std::move(egress), options.role), std::move(entrance), options));
}

}  // namespace

int serve(const DataDir& data, const ServeOptions& options) {
  set_up_logging(options.records.log_format, options.records.log_level);
  try {
    if (options.role == Role::node) {
      run_node(data, options);
    } else if (!options.cluster.database.empty()) {
      run_replica(options);
    } else {
      run_alone(data, options);
    }
    return 0;
  } catch (const std::exception& error) {
    if (options.records.log_format == "text") throw;
    spdlog::error("{}", error.what());
    return 1;
  }
}

}  // namespace airlock::cli
