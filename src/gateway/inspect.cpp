#include "gateway/inspect.h"

#include "gateway/refusal_response.h"
#include "gateway/request_pipeline.h"

namespace airlock::gateway {
namespace {

constexpr Duration kHeadLimit = 60s;

Task<> answer_requests(Context& context, async::Stream& guest, const GuestConnection& guest_connection,
                       UpstreamPool& origins) {
  http::Http1Connection wire(guest);
  while (co_await wire.await_message()) {
    std::optional<http::Request> request;
    const auto error = co_await async::attempt(async::store_result(wire.read_request(kHeadLimit), request));
    http::Http1ServerChannel incoming(wire, std::move(request).value_or(http::Request{}));
    if (error) {
      const AuditSubject subject{egress::Record::REQUEST, text_of(guest_connection.destination.host),
                                 guest_connection.destination.port};
      const Decision refusal = policy::refusal(reason::kMalformed, error->what());
      context.audit(subject, refusal);
      co_return co_await send_refusal(incoming, subject, refusal);
    }
    co_await handle_request(context, origins, {guest_connection, incoming, &guest});
    if (!incoming.reusable()) co_return;
  }
}

Task<> answer_stream(Context& context, const GuestConnection& guest_connection, UpstreamPool& origins,
                     std::unique_ptr<http::ServerChannel> incoming) {
  if (const ConcurrencyLimit::Share share = context.flows.take())
    co_return co_await handle_request(context, origins, {guest_connection, *incoming});
  const AuditSubject subject{egress::Record::REQUEST, text_of(guest_connection.destination.host),
                             guest_connection.destination.port};
  context.audit(subject, context.too_many_flows());
  co_await send_refusal(*incoming, subject, context.too_many_flows());
}

Task<> answer_streams(Context& context, const GuestConnection& guest_connection, UpstreamPool& origins,
                      http::Http2Connection& connection, async::TaskScope& group) {
  for (;;)
    group.spawn_quietly(answer_stream(context, guest_connection, origins, co_await connection.accept()));
}

}  // namespace

Task<> inspect_http1(Context& context, async::Stream& guest, GuestConnection guest_connection) {
  async::TaskScope none;
  UpstreamPool origins(context, none, guest_connection.transport, tls::AlpnOffer::http1);
  co_await answer_requests(context, guest, guest_connection, origins);
}

Task<> inspect_http2(Context& context, async::Stream& guest, GuestConnection guest_connection) {
  async::TaskScope group;
  UpstreamPool origins(context, group, guest_connection.transport, tls::AlpnOffer::http2_too);
  http::Http2Connection connection(guest, http::Http2Connection::Role::server);
  co_await group.run(
      async::race(connection.run(), answer_streams(context, guest_connection, origins, connection, group)));
}

}  // namespace airlock::gateway
