#include "api/e2b/errors.h"

namespace airlock::api::e2b {
namespace {

struct ErrorMapping {
  unsigned rest_status;
  unsigned connect_status;
  const char* connect_code;
};

// The JS client retries after 502 or 503, so those statuses are only for failures that had no effect.
ErrorMapping error_mapping_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument: return {400, 400, "invalid_argument"};
    case ErrorCode::unauthenticated: return {401, 401, "unauthenticated"};
    case ErrorCode::permission_denied: return {403, 403, "permission_denied"};
    case ErrorCode::not_found: return {404, 404, "not_found"};
    case ErrorCode::already_exists: return {409, 409, "already_exists"};
    case ErrorCode::conflict: return {409, 400, "failed_precondition"};
    case ErrorCode::too_large: return {413, 400, "invalid_argument"};
    case ErrorCode::over_quota:
    case ErrorCode::exhausted: return {429, 429, "resource_exhausted"};
    // Not resource_exhausted, which the clients report as a rate limit.
    case ErrorCode::no_space: return {507, 400, "failed_precondition"};
    case ErrorCode::unavailable:
    case ErrorCode::at_capacity: return {503, 503, "unavailable"};
    case ErrorCode::unsupported: return {501, 501, "unimplemented"};
    case ErrorCode::timed_out: return {504, 504, "deadline_exceeded"};
    case ErrorCode::disconnected:
    case ErrorCode::sandbox_gone: return {502, 503, "unavailable"};
    case ErrorCode::internal: break;
  }
  return {500, 500, "internal"};
}

}  // namespace

json::value rest_error(const Error& error) {
  return {{"code", error_mapping_of(error.code()).rest_status}, {"message", valid_utf8(error.what())}};
}

json::value connect_error(const Error& error) {
  return {{"code", error_mapping_of(error.code()).connect_code}, {"message", valid_utf8(error.what())}};
}

Task<> send_error(Call& call, const Error& error) {
  if (error.code() == ErrorCode::sandbox_gone ||
      (call.sandbox_has_stopped() && error.code() != ErrorCode::unavailable)) {
    // The clients match this exact message.
    return call.reply({{"code", 502},
                       {"message", "The sandbox was not found"},
                       {"sandboxId", valid_utf8(call.address ? call.address->sandbox : "")}},
                      502);
  }
  const ErrorMapping mapping = error_mapping_of(error.code());
  if (call.protocol == RouteProtocol::connect)
    return call.reply(connect_error(error), mapping.connect_status);
  if (call.protocol == RouteProtocol::volume_content)
    return call.reply(connect_error(error), mapping.rest_status);
  return call.reply(rest_error(error), mapping.rest_status);
}

}  // namespace airlock::api::e2b
