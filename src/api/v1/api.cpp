#include "api/v1/api.h"

#include "api/v1/idempotency.h"
#include "api/v1/schemas.h"
#include "api/v1/sessions.h"
#include "base/files.h"

namespace airlock::api::v1 {
namespace {

void authorize(Call& call, const Route& route) {
  const Auth auth = route.auth;
  if (auth == Auth::none) return;
  if (auth == Auth::session) return authenticate_for_session(call);
  const std::string key = call.bearer();
  call.authenticate_as(call.control.keys.authenticate(key.empty() ? call.header("X-API-Key") : key),
                       route.access());
  if (auth == Auth::operator_member || auth == Auth::operator_admin) call.require_operator_tenant();
  if (auth == Auth::admin || auth == Auth::operator_admin) call.require_admin();
}

void refuse_unknown_parameters(const Call& call, const Route& route) {
  const auto known = split(route.query, ' ');
  for (const auto& [name, value] : call.target.query()) {
    if (name.empty() || std::ranges::count(known, name) > 0) continue;
    throw Error(ErrorCode::invalid_argument,
                name.ends_with("token") ? "a token never goes in the URL; send it as Authorization: Bearer"
                                        : "this route has no parameter " + in_quotes(name));
  }
}

Task<> send_reply(Call& call, Reply reply) {
  if (reply.status == 401) call.exchange.add_header("WWW-Authenticate", "Bearer");
  return call.reply(std::move(reply.body), reply.status);
}

Task<> serve(Call& call, const Route& route) {
  call.log_entry.route = fmt::format("{} {}", route.method, route.path);
  call.is_for_volume = route.path.starts_with("/v1/volumes/");
  call.audit_as(route.audit);
  refuse_unknown_parameters(call, route);
  authorize(call, route);
  // A streamed body cannot be compared, so its length stands in for it in the idempotency check.
  std::string content = call.header("Content-Length");
  if (!route.takes_bytes()) {
    content = co_await call.exchange.read_whole_body(8 * kMiB);
    call.body = JsonFields::parse(content);
    refuse_unknown_fields(call.body.whole(), route.request);
    call.audit_fields(call.body);
  }
  // A retry gets its stored reply even if the audit log is full, because the client must learn that the
  // request has acted.
  Reply reply = co_await run_once(call, route, content, [&]() -> Task<json::value> {
    call.require_audit_room();
    co_return co_await route.handler(call);
  });
  call.disconnect_grace = {};
  if (reply.status >= 400) call.audit_now(reply.body.at("message").as_string());
  if (call.exchange.begun()) co_return;
  if (route.opens_session() && reply.status == route.status && call.wants_events())
    co_return co_await stream_new_session(call, reply.body.as_object());
  co_await send_reply(call, std::move(reply));
}

Task<> dispatch(Call& call) {
  const http::Request& request = call.exchange.request();
  call.target = http::RequestTarget::parse(without_api_prefix(request.target));
  // In "{id}:pause", the verb is not part of the id.
  const bool has_verb = std::ranges::any_of(routes(), [&](const Route& route) {
    return route.path.find(':') != std::string_view::npos && call.target.match(route.path);
  });
  std::vector<std::string_view> methods;
  for (const Route& route : routes()) {
    auto captures = call.target.match(route.path);
    if (!captures || has_verb != (route.path.find(':') != std::string_view::npos)) continue;
    methods.push_back(route.method);
    call.captures = *std::move(captures);
    if (route.method == request.method) co_return co_await serve(call, route);
  }
  if (methods.empty()) throw Error(ErrorCode::not_found, "there is no such route; /openapi.json lists them");
  const std::string allowed = fmt::to_string(fmt::join(methods, ", "));
  call.exchange.add_header("Allow", allowed);
  co_await send_reply(call, error_reply(call, {405, "invalid_request"}, "this route takes " + allowed));
}

}  // namespace

bool Api::serves(std::string_view target) {
  const std::string_view path = split_once(without_api_prefix(target), '?').first;
  return path.starts_with("/v1/") || std::ranges::count(routes(), path, &Route::path) > 0;
}

Task<> Api::refuse(http::Exchange& exchange, RequestLogEntry& log_entry, Error error) {
  Call call(exchange, context_, log_entry);
  exchange.add_header("X-Request-Id", log_entry.request_id);
  call.record_outcome(error);
  co_await send_reply(call, error_reply(call, error));
}

Task<> Api::handle(http::Exchange& exchange, RequestLogEntry& log_entry) {
  Call call(exchange, context_, log_entry);
  exchange.add_header("X-Request-Id", log_entry.request_id);
  const auto error = co_await async::attempt(dispatch(call));
  call.record_outcome(error);
  // Once a response has begun, leaving it unfinished is the only way to say that it failed.
  if (error && !exchange.begun()) co_await send_reply(call, error_reply(call, *error));
}

}  // namespace airlock::api::v1
