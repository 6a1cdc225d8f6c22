#include "gateway/upstream_pool.h"

namespace airlock::gateway {
namespace {

constexpr size_t kMaxIdle = 8;

Task<> run_http2_connection(std::shared_ptr<Upstream> upstream) { co_await upstream->http2->run(); }

}  // namespace

UpstreamPool::~UpstreamPool() {
  for (auto& upstream : open_) {
    if (upstream->config == context_.server_link.config() &&
        context_.dialer.is_direct(upstream->route.destination.host))
      context_.idle_upstreams.keep(std::move(upstream));
  }
}

std::shared_ptr<Upstream> UpstreamPool::find_open(const Destination& destination) {
  std::erase_if(open_, [&](const auto& upstream) {
    const bool stale = !upstream->is_usable_under(context_.server_link.config());
    if (stale && upstream->http2) upstream->http2->retire();
    return stale;
  });
  const auto found =
      std::ranges::find_if(open_, [&](const auto& each) { return each->route.destination == destination; });
  if (found == open_.end()) return nullptr;
  auto upstream = *found;
  if (upstream->http1) open_.erase(found);
  return upstream;
}

Task<std::shared_ptr<Upstream>> UpstreamPool::connect(Route& route, bool websocket) {
  const auto upstream = std::make_shared<Upstream>(route, kind_, context_.server_link.config());
  Dialer& dialer = context_.dialer;
  if (kind_.transport == Transport::plain && !websocket)
    upstream->forward_proxy = dialer.forward_proxy_for(route.destination);
  upstream->socket =
      co_await (upstream->forward_proxy != nullptr ? dialer.dial_forward_proxy(route) : dialer.dial(route));
  upstream->route = route;
  if (kind_.transport == Transport::tls) {
    tls::Stream& secured = upstream->tls.emplace(*upstream->socket, context_.tls_client());
    co_await async::with_timeout(30s, "the TLS handshake",
                                 secured.connect(text_of(route.destination.host), kind_.offer));
    if (secured.speaks_http2())
      upstream->http2 = std::make_unique<http::Http2Connection>(secured, http::Http2Connection::Role::client);
  }
  if (upstream->http2) {
    group_.spawn_quietly(run_http2_connection(upstream));
    open_.push_back(upstream);
  } else {
    upstream->http1 = std::make_unique<http::Http1Connection>(upstream->stream());
  }
  co_return upstream;
}

Task<Lease> UpstreamPool::lease(Route& route, bool websocket) {
  // One dial at a time, so that concurrent streams end up sharing one HTTP/2 connection.
  const auto lock = co_await dialing_.lock();
  Lease lease{.upstream = websocket ? nullptr : find_open(route.destination)};
  lease.reused = lease.upstream != nullptr;
  if (!lease.reused) lease.upstream = co_await connect(route, websocket);
  route = lease.upstream->route;
  lease.channel = lease.upstream->http2 ? lease.upstream->http2->open()
                                        : std::make_unique<http::Http1ClientChannel>(*lease.upstream->http1);
  co_return lease;
}

Task<std::optional<Lease>> UpstreamPool::lease_leftover(Destination destination) {
  if (!open_.empty()) co_return std::nullopt;
  auto upstream = context_.idle_upstreams.take(destination, kind_, context_.server_link.config());
  if (!upstream || !co_await context_.dialer.would_dial_again(upstream->route)) co_return std::nullopt;
  // The config may have changed during the lookup.
  if (upstream->config != context_.server_link.config()) co_return std::nullopt;
  auto channel = std::make_unique<http::Http1ClientChannel>(*upstream->http1);
  co_return Lease{std::move(upstream), std::move(channel), true};
}

void UpstreamPool::release(Lease lease) {
  const auto* channel = dynamic_cast<const http::Http1ClientChannel*>(lease.channel.get());
  if (channel != nullptr && channel->reusable() && channel->wire().take_unparsed().empty() &&
      open_.size() < kMaxIdle) {
    lease.upstream->last_used_at = monotonic_now();
    open_.push_back(lease.upstream);
  }
}

}  // namespace airlock::gateway
