#include "net/http/http1_channel.h"

namespace airlock::http {

Task<> Http1ServerChannel::send_continue() {
  wire().queue_head_only(Response{100}, std::nullopt);
  co_await wire().flush();
}

Task<> Http1ServerChannel::send(Response response, ContentLength length) {
  keeps_alive_ = wire().body_is_read() && wire().peer_keeps_alive() && !wire().peer_is_http10() &&
                 response.status != 101;
  if (!keeps_alive_ && response.status != 101) response.headers.add("Connection", "close");
  if (is_bodiless(request_.method, response.status)) {
    wire().queue_head_only(response, request_.method == "HEAD" ? length : std::nullopt);
  } else {
    wire().queue(response, length);
  }
  if (!head_waits_) co_await wire().flush();
}

Task<> Http1ServerChannel::wait_for_disconnect() {
  // Most responses come sooner than this, and cancelling a read costs an exception in each layer below it.
  if (!co_await async::try_sleep(100ms)) co_return;
  co_await wire().peer_closed();
  // The client may only have half-closed. If it is gone, the first write to it fails.
  co_await async::sleep(30s);
}

Task<> Http1ClientChannel::send(Request request, ContentLength length) {
  is_head_request_ = request.method == "HEAD";
  wire().queue(request, length);
  co_await wire().flush();
}

Task<Response> Http1ClientChannel::read_response() {
  constexpr int kMaxInformational = 32;
  for (int count = 0; count < kMaxInformational; ++count) {
    Response response = co_await wire().read_response(is_head_request_ ? Http1Connection::Expect::head_only
                                                                       : Http1Connection::Expect::body);
    answered_ = response.status >= 200;
    if (answered_ || response.status == 101) co_return response;
  }
  throw Error(ErrorCode::invalid_argument, "the server sent too many informational responses");
}

}  // namespace airlock::http
