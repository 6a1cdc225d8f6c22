// One open connection to an origin.
#pragma once

#include "gateway/dialer.h"
#include "gateway/guest_request.h"
#include "net/http/http2.h"
#include "net/tls/stream.h"

namespace airlock::gateway {

// What a connection must have been opened for, to serve the requests of a guest's connection.
struct UpstreamKind {
  Transport transport;
  tls::AlpnOffer offer;

  bool operator==(const UpstreamKind&) const = default;
};

struct Upstream {
  Route route;
  UpstreamKind kind;
  // The config under which the connection was dialed.
  std::shared_ptr<const GatewayConfig> config;
  Dialer::Socket socket;
  // Set if the socket leads to a proxy that takes absolute URLs.
  const policy::Proxy* forward_proxy = nullptr;
  std::optional<tls::Stream> tls;
  std::unique_ptr<http::Http1Connection> http1;
  std::unique_ptr<http::Http2Connection> http2;
  // The origin may take every later request on this connection to come from a user who has logged in on it.
  bool has_login = false;
  Instant last_used_at;

  [[nodiscard]] async::Stream& stream() { return tls ? static_cast<async::Stream&>(*tls) : *socket; }
  // Whether it can take another request under that config. It must be idle, unless it speaks HTTP/2.
  [[nodiscard]] bool is_usable_under(const std::shared_ptr<const GatewayConfig>& latest) const;
};

}  // namespace airlock::gateway
