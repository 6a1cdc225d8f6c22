#include "server/api_server.h"

#include "config/flag_values.h"
#include "server/listener_config.h"

namespace airlock::server {
namespace {

secret_sources::Config secret_sources_from(const ServeOptions& options) {
  const std::string& file = options.listener.secret_sources;
  if (file.empty()) return {};
  return for_flag("--secret-sources", [&] {
    return secret_sources::Config::parse(read_toml(file, secret_sources::Config::parse));
  });
}

}  // namespace

ApiServer::ApiServer(const control::Backends& backends, const ServeOptions& options, policy::Presets presets,
                     const ingress::ListenerConfig& listener_config)
    : control(backends,
              {options.resources, std::move(presets), issuer_url_from(options), options.records.audit,
               options.builds.builders, options.listener.requests.max_session_memory_mib,
               options.listener.requests.max_replies_mib, !options.listener.requests.no_host_ports,
               secret_sources_from(options)}),
      limits(request_limits_from(options.listener)),
      context{control, listener_config.domain.text(), limits, limiter, token_owner_search},
      router(context),
      listener_config_(listener_config) {}

Task<> ApiServer::serve(async::Descriptor& socket, http::Handler handler, const char* key_hint) {
  listener_.emplace(listener_config_, std::move(handler), std::bind_front(&ingress::Router::refuse, &router));
  spdlog::info("listening on http://{}, and for https; {}", async::Endpoint::bound_to(socket.fd()).text(),
               key_hint);
  return listener_->serve(socket, connections_);
}

Task<> ApiServer::close() { return async::both(connections_.close(), control.close()); }

std::optional<control::SyslogTarget> syslog_target_of(const LoggingFlags& flags) {
  return flags.syslog.empty() ? std::nullopt : std::optional(control::SyslogTarget::parse(flags.syslog));
}

}  // namespace airlock::server
