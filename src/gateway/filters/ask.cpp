#include "gateway/filters/ask.h"

namespace airlock::gateway {

Task<Approval> ask_if_uncovered(Context& context, const GuestRequest& guest, RequestAudit& audit) {
  const NormalizedRequest request =
      normalize_request(guest.channel.request(), guest.connection, context.rules());
  audit.identify(request);
  const auto has_left = [&] {
    return guest.channel.was_cancelled() || has_hung_up(guest.connection.socket, HalfClose::leaves);
  };
  co_return co_await context.questions.hold(
      {guest.connection.protocol(), request.destination, request.request.method, request.path()}, has_left);
}

}  // namespace airlock::gateway
