#include "net/http/server.h"

#include <boost/json.hpp>

#include "base/text.h"

namespace airlock::http {
namespace {

constexpr Duration kReadLimit = 60s;
constexpr Duration kLingerLimit = 10s;

Task<> refuse_malformed(Http1Connection& wire, Error error) {
  const unsigned status = error.code() == ErrorCode::too_large ? 431 : 400;
  const std::string body = serialize(boost::json::value{{"code", status}, {"message", error.what()}});
  wire.queue(Response{status, {{"Content-Type", "application/json"}, {"Connection", "close"}}}, body.size());
  co_await wire.finish_body(body);
}

// Returns once the last response has been sent. Throws if the connection must be reset.
Task<> answer_requests(Http1Connection& wire, Scheme scheme, const Handler& handler) {
  while (co_await async::with_timeout(kIdleLimit, "the next request", wire.await_message())) {
    std::optional<Request> request;
    if (const auto error =
            co_await async::attempt(async::store_result(wire.read_request(kReadLimit), request))) {
      co_return co_await refuse_malformed(wire, *error);
    }
    Exchange exchange(wire, scheme, async::take_result(request));
    co_await handler(exchange);
    if (!exchange.finished()) throw Error(ErrorCode::disconnected, "the response was abandoned");
    if (!exchange.keeps_alive()) break;
  }
}

}  // namespace

Task<> Exchange::send_continue() {
  if (std::exchange(sent_continue_, true) || begun()) co_return;
  if (!equal_ignoring_case(request_.headers.find("Expect").value_or(""), "100-continue")) co_return;
  connection_.queue(Response{100}, 0);
  co_await connection_.flush();
}

Task<std::string_view> Exchange::read_body() {
  co_await send_continue();
  co_return co_await connection_.read_body();
}

Task<std::string_view> Exchange::read_upload() {
  return async::with_timeout(kIdleLimit, "the next piece of the upload", read_body());
}

Task<std::string> Exchange::read_whole_body(size_t limit) {
  co_await send_continue();
  co_return co_await async::with_timeout(kReadLimit, "the request's body",
                                         connection_.read_whole_body(limit));
}

void Exchange::begin(Response response, ContentLength length) {
  for (const auto& [name, value] : common_headers_) response.headers.add(name, value);
  keeps_alive_ = !closes_ && connection_.body_is_read() && connection_.peer_keeps_alive() &&
                 !connection_.peer_is_http10();
  if (!keeps_alive_) response.headers.add("Connection", "close");
  if (response.status == 304) {
    connection_.queue_head_only(response, std::nullopt);
  } else {
    connection_.queue(response, length);
  }
  status_ = response.status;
}

Task<> Exchange::write(std::string_view piece) {
  return request_.method == "HEAD" ? connection_.flush() : connection_.write_body(piece);
}

Task<> Exchange::finish(std::string_view last_piece) {
  co_await (request_.method == "HEAD" ? connection_.flush() : connection_.finish_body(last_piece));
  finished_ = true;
}

Task<> Exchange::respond(Response response, std::string body) {
  begin(std::move(response), body.size());
  co_await finish(body);
}

Task<async::PrefixedStream> Exchange::switch_protocols(Response response) {
  connection_.queue(response, std::nullopt);
  status_ = response.status;
  co_await finish();
  co_return async::PrefixedStream{connection_.stream(), connection_.take_unparsed()};
}

Task<> serve_connection(async::Stream& stream, Scheme scheme, Handler handler) {
  Http1Connection wire(stream);
  co_await answer_requests(wire, scheme, handler);
  // Closing with unread input would reset the connection, and the client could miss the response.
  co_await stream.finish_writing();
  co_await async::race(async::discard_input(stream), async::sleep(kLingerLimit));
}

}  // namespace airlock::http
