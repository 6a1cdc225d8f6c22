// HTTP/1.1 connections to origins that have outlived the guest's connection for which they were opened. A
// program that connects once for each request then saves two handshakes each time. A gateway
// serves one sandbox, so no connection passes between sandboxes.
#pragma once

#include <deque>

#include "async/condition.h"
#include "gateway/server_link.h"
#include "gateway/upstream.h"

namespace airlock::gateway {

class IdleUpstreams {
 public:
  // Closes the connection instead if it has a login, or has been idle for too long.
  void keep(std::shared_ptr<Upstream> upstream);
  // Null if no connection fits.
  std::shared_ptr<Upstream> take(const Destination& destination, UpstreamKind kind,
                                 const std::shared_ptr<const GatewayConfig>& config);
  // Closes each connection when it expires, and all of them before a new config is acknowledged.
  Task<> keep_closing(ServerLink& server_link);

 private:
  Task<> keep_closing_expired();
  void close_expired();

  std::deque<std::shared_ptr<Upstream>> idle_;
  async::Condition added_;
};

}  // namespace airlock::gateway
