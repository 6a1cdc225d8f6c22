#include "api/e2b/errors.h"

namespace airlock::api::e2b {
namespace {

struct Spelling {
  unsigned rest_status;
  unsigned connect_status;
  const char* connect_code;
};

// The JS client repeats a request after 502 or 503, so those are only for failures that leave nothing behind.
Spelling spelling_of(Fault fault) {
  switch (fault) {
    case Fault::invalid_argument: return {400, 400, "invalid_argument"};
    case Fault::unauthenticated: return {401, 401, "unauthenticated"};
    case Fault::permission_denied: return {403, 403, "permission_denied"};
    case Fault::not_found: return {404, 404, "not_found"};
    case Fault::already_exists: return {409, 409, "already_exists"};
    case Fault::conflict: return {409, 400, "failed_precondition"};
    case Fault::too_large: return {413, 400, "invalid_argument"};
    case Fault::over_quota:
    case Fault::exhausted: return {429, 429, "resource_exhausted"};
    // Not resource_exhausted, which the clients report as a rate limit.
    case Fault::no_space: return {507, 400, "failed_precondition"};
    case Fault::unavailable:
    case Fault::at_capacity: return {503, 503, "unavailable"};
    case Fault::unsupported: return {501, 501, "unimplemented"};
    case Fault::timed_out: return {504, 504, "deadline_exceeded"};
    case Fault::disconnected:
    case Fault::sandbox_gone: return {502, 503, "unavailable"};
    case Fault::internal: break;
  }
  return {500, 500, "internal"};
}

}  // namespace

json::value rest_error(const Error& error) {
  return {{"code", spelling_of(error.fault()).rest_status}, {"message", valid_utf8(error.what())}};
}

json::value connect_error(const Error& error) {
  return {{"code", spelling_of(error.fault()).connect_code}, {"message", valid_utf8(error.what())}};
}

Task<> report(Call& call, const Error& error) {
  if (error.fault() == Fault::sandbox_gone ||
      (call.lost_its_sandbox() && error.fault() != Fault::unavailable)) {
    // The clients look for these very words.
    return call.reply({{"code", 502},
                       {"message", "The sandbox was not found"},
                       {"sandboxId", valid_utf8(call.address ? call.address->sandbox : "")}},
                      502);
  }
  const Spelling spelling = spelling_of(error.fault());
  if (call.dialect == Dialect::connect) return call.reply(connect_error(error), spelling.connect_status);
  return call.reply(rest_error(error), spelling.rest_status);
}

}  // namespace airlock::api::e2b
