// The connections to origins that serve one connection from the guest. When that ends, the idle ones pass to
// the gateway's IdleUpstreams.
#pragma once

#include "async/task_scope.h"
#include "gateway/context.h"
#include "gateway/filters/normalize.h"
#include "net/http/http1_channel.h"

namespace airlock::gateway {

// One request's use of an upstream connection.
struct Lease {
  std::shared_ptr<Upstream> upstream;
  std::unique_ptr<http::ClientChannel> channel;
  bool reused = false;
};

class UpstreamPool {
 public:
  // `group` runs the HTTP/2 connections.
  UpstreamPool(Context& context, async::TaskScope& group, Transport transport, tls::AlpnOffer offer)
      : context_(context), group_(group), kind_{transport, offer} {}
  UpstreamPool(const UpstreamPool&) = delete;
  UpstreamPool& operator=(const UpstreamPool&) = delete;
  ~UpstreamPool();

  // Under TLS, the origin's certificate has been verified for the route's host.
  Task<Lease> lease(Route& route, bool websocket);
  // Leases a connection that an earlier guest connection has left, if this pool has none of its own and the
  // name still has that address. The origin may be closing it, and the guest would not retry, so the caller
  // must be able to.
  Task<std::optional<Lease>> lease_leftover(Destination destination);
  // Keeps the connection for reuse, if it can take another request.
  void release(Lease lease);

 private:
  std::shared_ptr<Upstream> find_open(const Destination& destination);
  Task<std::shared_ptr<Upstream>> connect(Route& route, bool websocket);

  Context& context_;
  async::TaskScope& group_;
  UpstreamKind kind_;
  std::vector<std::shared_ptr<Upstream>> open_;
  async::Mutex dialing_;
};

}  // namespace airlock::gateway
