#include "gateway/filters/send.h"

#include "base/text.h"
#include "gateway/tunnel.h"

namespace airlock::gateway {
namespace {

void address_to_proxy(const policy::Proxy& proxy, const Destination& destination, http::Request& request,
                      Redactor& redactor) {
  request.target = "http://" + destination.text() + request.target;
  const Secret credentials = proxy_authorization(proxy);
  if (credentials.empty()) return;
  request.headers.add("Proxy-Authorization", credentials.reveal());
  // A proxy's error pages, and its reply to TRACE, quote the request.
  redactor.hide(Secret(proxy.username + ":" + proxy.password.reveal()));
}

// The redactor must be able to read the response.
void ask_for_no_compression(http::Headers& headers) {
  for (const char* name : {"Accept-Encoding", "grpc-accept-encoding", "Sec-WebSocket-Extensions"})
    headers.remove(name);
  headers.add("Accept-Encoding", "identity");
}

// Trailers arrive after the policy's decision, so only those that cannot stand in for a header are forwarded.
http::Headers forwardable_trailers(const http::Headers& trailers) {
  http::Headers kept;
  for (const auto& [name, value] : trailers) {
    if (lower_case(name).starts_with("x-amz-") || lower_case(name).ends_with("digest")) kept.add(name, value);
  }
  return kept;
}

// NTLM and Negotiate authenticate a connection, where other schemes authenticate a request.
bool logs_in_on_connection(const http::Headers& headers) {
  return std::ranges::any_of(headers.find_all("Authorization"), [](std::string_view value) {
    const std::string_view scheme = split_once(value, ' ').first;
    return equal_ignoring_case(scheme, "NTLM") || equal_ignoring_case(scheme, "Negotiate");
  });
}

Task<> write_head(const GuestRequest& guest, const Lease& lease, http::Request request, Redactor& redactor) {
  Upstream& upstream = *lease.upstream;
  if (upstream.forward_proxy != nullptr)
    address_to_proxy(*upstream.forward_proxy, upstream.route.destination, request, redactor);
  if (redactor.active()) ask_for_no_compression(request.headers);
  upstream.has_login = upstream.has_login || logs_in_on_connection(request.headers);
  return lease.channel->send(std::move(request), guest.channel.incoming_length());
}

// RFC 9110 lets a proxy send such a request again, and there is no body to keep for that.
bool can_be_repeated(const GuestRequest& guest, const http::Request& request) {
  return (request.method == "GET" || request.method == "HEAD") && guest.channel.incoming_length() == 0;
}

// Returns false if the origin closes the connection without any answer.
Task<bool> is_answered(GuestRequest& guest, const Lease& lease, http::Request request, Redactor& redactor) {
  std::optional<bool> answered;
  const auto ask = [&]() -> Task<> {
    co_await write_head(guest, lease, std::move(request), redactor);
    answered = co_await lease.upstream->http1->await_message();
  };
  const auto try_asking = [&]() -> Task<> {
    if (co_await async::attempt(ask())) co_await async::throw_if_cancelled();
    answered = answered.value_or(false);
  };
  co_await guest.body();
  co_await async::race(try_asking(), guest.channel.wait_for_disconnect());
  if (!answered) throw Error(ErrorCode::disconnected, "the guest has disconnected");
  co_return *answered;
}

}  // namespace

Task<Lease> send_head(GuestRequest& guest, UpstreamPool& origins, Route& route, http::Request request,
                      bool websocket, Redactor& redactor) {
  if (!websocket && can_be_repeated(guest, request)) {
    if (std::optional<Lease> leftover = co_await origins.lease_leftover(route.destination)) {
      const Route unconnected = std::exchange(route, leftover->upstream->route);
      if (co_await is_answered(guest, *leftover, request, redactor)) co_return *std::move(leftover);
      route = unconnected;
    }
  }
  Lease lease = co_await origins.lease(route, websocket);
  // The origin may have just closed a reused connection. HTTP/1.1 clients retry if theirs closes the same
  // way.
  guest.can_explain_failure = !lease.reused || guest.stream == nullptr;
  co_await write_head(guest, lease, std::move(request), redactor);
  co_return lease;
}

Task<> send_body(GuestRequest& guest, http::ClientChannel& origin) {
  bool origin_is_reading = true;
  for (std::string_view piece; !(piece = co_await guest.body()).empty();)
    origin_is_reading = origin_is_reading && !co_await async::attempt(origin.write_body(piece));
  const http::Headers trailers = forwardable_trailers(guest.channel.trailers());
  if (origin_is_reading) co_await async::attempt(origin.finish_body(trailers));
  co_await guest.channel.wait_for_disconnect();
}

}  // namespace airlock::gateway
