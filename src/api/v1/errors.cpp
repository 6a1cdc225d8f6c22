#include "api/v1/errors.h"

namespace airlock::api::v1 {

Spelling spelling_of(Fault fault) {
  switch (fault) {
    case Fault::unsupported:
    case Fault::invalid_argument: return {400, "invalid_request"};
    case Fault::unauthenticated: return {401, "unauthorized"};
    case Fault::permission_denied: return {403, "forbidden"};
    case Fault::not_found: return {404, "not_found"};
    case Fault::already_exists:
    case Fault::sandbox_gone:
    case Fault::conflict: return {409, "conflict"};
    case Fault::no_space: return {412, "failed_precondition"};
    case Fault::too_large: return {413, "invalid_request"};
    case Fault::exhausted: return {429, "rate_limited", true};
    case Fault::over_quota: return {429, "quota_exceeded"};
    case Fault::at_capacity: return {503, "capacity_unavailable", true};
    case Fault::unavailable:
    case Fault::timed_out:
    case Fault::disconnected: return {503, "service_unavailable", true};
    case Fault::internal: break;
  }
  return {500, "internal"};
}

Reply refusal(const Call& call, const Spelling& spelling, std::string_view message) {
  json::object body = {
      {"code", spelling.code}, {"message", valid_utf8(message)}, {"retryable", spelling.retryable}};
  if (below_either_root(call.exchange.request().target).starts_with("/v1/sessions/")) {
    if (spelling.status == 503) body["code"] = "service_unavailable";
    return {spelling.status, json::object{{"error", std::move(body)}}};
  }
  body["request_id"] = call.trace.request_id;
  body["details"] = json::array();
  return {spelling.status, std::move(body)};
}

Reply refusal(const Call& call, const Error& error) {
  // Past the gate, it is a user of the guest's that is unknown.
  if (error.fault() == Fault::unauthenticated && call.admitted())
    return refusal(call, spelling_of(Fault::invalid_argument), error.what());
  if (error.fault() == Fault::disconnected && call.lost_its_sandbox())
    return refusal(call, spelling_of(Fault::sandbox_gone), "the sandbox stopped running meanwhile");
  return refusal(call, spelling_of(error.fault()), error.what());
}

}  // namespace airlock::api::v1
