#include "gateway/filters/websocket.h"

#include "base/text.h"
#include "gateway/filters/redact.h"
#include "gateway/splice.h"
#include "net/http/websocket.h"

namespace airlock::gateway {

Task<> relay_websocket(GuestRequest& guest, const NormalizedRequest& request, Lease& lease,
                       Redactor& redactor) {
  std::optional<http::Response> reply;
  co_await async::race(async::store_result(lease.channel->read_response(), reply),
                       guest.channel.wait_for_disconnect());
  co_await async::throw_if_cancelled();
  http::Response response = async::take_result(reply);
  if (response.status != 101)
    co_return co_await redact_response(guest, *lease.channel, redactor, std::move(response));

  const std::string expected =
      http::websocket_accept_value(request.request.headers.find("Sec-WebSocket-Key").value_or(""));
  if (response.headers.find("Sec-WebSocket-Accept") != expected ||
      !equal_ignoring_case(response.headers.find("Upgrade").value_or(""), "websocket") ||
      (redactor.active() && response.headers.find("Sec-WebSocket-Extensions"))) {
    throw Refused(reason::kTunnel, "the origin's response is not a WebSocket handshake");
  }

  http::Headers headers = redact_headers(redactor, response.headers);
  headers.add("Connection", "Upgrade");
  headers.add("Upgrade", "websocket");
  guest.can_explain_failure = false;
  co_await guest.channel.send({101, std::move(headers)}, std::nullopt);
  co_await splice(
      {*guest.stream, dynamic_cast<http::Http1ServerChannel&>(guest.channel).wire().take_unparsed()},
      {lease.upstream->stream(), lease.upstream->http1->take_unparsed()}, redactor);
}

}  // namespace airlock::gateway
