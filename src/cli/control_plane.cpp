#include "cli/control_plane.h"

#include "control/directory.h"

namespace airlock::cli {

ControlPlane::ControlPlane(const Foundations& on, const ServeOptions& options)
    : tenants(on.database, on.peers),
      keys(on.database, on.peers),
      audit(on.audit_file, tenants, keys, metrics, options.records.audit),
      quotas(tenants, on.database, on.fleet),
      secrets(on.database, on.sealer),
      policies(secrets, on.sealer, on.fleet, on.presets),
      services{on.database, policies, on.fleet, on.peers, options.resources, quotas, audit, metrics},
      builds(services, templates, snapshots, on.builder, on.sealer, options.workshop.builders),
      core{services, tenants, keys, sandboxes, secrets, templates, builds, on.door.domain.text()},
      front(core, on.sealer),
      door(on.door, [this](http::Exchange& exchange) { return front.handle(exchange); }) {
  on.peers.answers[control::kDirectoryTopic] =
      [this](const boost::json::value& /*question*/) -> Task<boost::json::value> {
    co_await control::reload_directory(tenants, keys);
    co_return nullptr;
  };
}

Task<> ControlPlane::load(std::string hosts_key) {
  co_await tenants.load();
  co_await keys.load(tenants.named(control::kFirstTenant).id, std::move(hosts_key));
  audit.start(services.fleet);
}

Task<> ControlPlane::serve(async::Descriptor& listener, const char* advice) {
  builds.start();
  spdlog::info("listening on http://{}, and for https; {}", async::Endpoint::bound_to(listener.fd()).text(),
               advice);
  return door.serve(listener);
}

Task<> ControlPlane::flush() {
  if (const auto error = co_await async::attempt(audit.flush()))
    spdlog::error("the last audit records are lost: {}", error->what());
}

std::optional<control::SyslogTarget> syslog_target_of(const RecordFlags& flags) {
  return flags.syslog.empty() ? std::nullopt : std::optional(control::SyslogTarget::parse(flags.syslog));
}

}  // namespace airlock::cli
