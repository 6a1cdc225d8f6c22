#include "gateway/upstream.h"

#include <poll.h>

namespace airlock::gateway {

bool Upstream::is_usable_under(const std::shared_ptr<const GatewayConfig>& latest) const {
  if (config != latest) return false;
  if (http2) return http2->can_open();
  // An idle connection that is readable has been closed, or has sent unexpected data.
  pollfd entry{.fd = socket->fd(), .events = POLLIN};
  return ::poll(&entry, 1, 0) == 0;
}

}  // namespace airlock::gateway
