#include "gateway/filters/ask.h"

#include "policy/paths.h"

namespace airlock::gateway {
namespace {

bool may_leave_its_prefix(const std::string& path) {
  using policy::decoded;
  return !policy::is_regular_path(path) && decoded(decoded(decoded(path))).find("..") != std::string::npos;
}

}  // namespace

Task<Approval> ask_if_uncovered(Context& context, const GuestRequest& guest, RequestAudit& audit) {
  const NormalizedRequest request =
      normalize_request(guest.channel.request(), guest.connection, context.rules());
  audit.identify(request);
  const auto has_left = [&] {
    return guest.channel.was_cancelled() || has_hung_up(guest.connection.socket, HalfClose::leaves);
  };
  Traffic traffic{guest.connection.protocol(), request.destination, request.request.method, request.path(),
                  request.websocket};
  // A question shows only the start of a long path, and the rest must not lead elsewhere.
  if (may_leave_its_prefix(traffic.path) && context.rules().would_ask(traffic))
    throw Refused(reason::kAmbiguousPath,
                  "no rule allows it, and a question could not show where its path leads");
  co_return co_await context.questions.hold(std::move(traffic), has_left);
}

}  // namespace airlock::gateway
