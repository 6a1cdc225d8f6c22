#include "api/e2b/event_stream.h"

#include "api/e2b/errors.h"
#include "base/frame.h"

namespace airlock::api::e2b {
namespace {

Task<> read_requests(Call& call, const EventStream::Consumer& consume) {
  ConnectFrames frames(call.codec);
  for (std::string_view piece; !(piece = co_await call.exchange.read_body()).empty();) {
    frames.add(piece);
    while (const auto request = frames.next()) {
      call.accept_fields(*request);
      co_await call.while_client_waits(consume(*request));
    }
  }
  frames.finish();
}

}  // namespace

Task<> EventStream::serve(Call& call, json::value keepalive, Producer produce) {
  EventStream stream(call);
  co_await stream.run_and_finish(stream.run(keepalive, produce));
}

Task<> EventStream::receive(Call& call, Consumer consume) {
  EventStream stream(call);
  co_await stream.run_and_finish(stream.consume_all(consume));
}

Task<> EventStream::run_and_finish(Task<> work) {
  const auto error = co_await async::attempt(std::move(work));
  if (error && (call_.sandbox_has_stopped() || error->code() == ErrorCode::disconnected)) error->rethrow();
  if (error) call_.audit_now(error->what());
  json::object outcome;
  if (error) outcome["error"] = connect_error(*error);
  begin();
  co_await call_.exchange.finish(encode_frame(kLastFrame, serialize(outcome)));
}

Task<> EventStream::consume_all(const Consumer& consume) {
  co_await until_timeout(read_requests(call_, consume));
  co_await send(json::object());
}

Task<> EventStream::run(const json::value& keepalive, const Producer& produce) {
  const JsonFields request = parse_only_frame(
      co_await call_.exchange.read_whole_body(kFrameHeaderBytes + kMaxFrameBytes), call_.codec);
  call_.accept_fields(request);
  co_await call_.while_client_waits(async::race(produce(request, *this), keep_alive(keepalive)));
}

void EventStream::begin() {
  if (!call_.exchange.begun())
    call_.exchange.begin({200, {{"Content-Type", std::string("application/connect+") + call_.codec.name()}}});
}

Task<> EventStream::send_serialized(std::string event) {
  const auto lock = co_await writing_.lock();
  begin();
  co_await call_.exchange.write(encode_frame(kPlainFrame, call_.codec.encode_reply(std::move(event))));
}

Task<> EventStream::keep_alive(json::value keepalive) {
  const int seconds = parse_number<int>(call_.header("Keepalive-Ping-Interval")).value_or(90);
  for (;;) {
    co_await async::sleep(std::chrono::seconds(std::max(seconds, 1)));
    // The clients want the start event first.
    if (call_.exchange.begun()) co_await send(keepalive);
  }
}

std::optional<std::chrono::milliseconds> EventStream::timeout() const {
  const std::string text = call_.header("Connect-Timeout-Ms");
  if (text.empty() || text == "0") return std::nullopt;
  // The protocol allows ten digits.
  const auto count = parse_number<std::uint64_t>(text);
  if (!count || text.size() > 10)
    throw Error(ErrorCode::invalid_argument, "Connect-Timeout-Ms is not a number of milliseconds");
  return std::chrono::milliseconds(*count);
}

Task<> EventStream::until_timeout(Task<> work) const {
  const auto limit = timeout();
  return limit ? async::with_timeout(*limit, "the stream", std::move(work)) : std::move(work);
}

}  // namespace airlock::api::e2b
