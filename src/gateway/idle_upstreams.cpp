#include "gateway/idle_upstreams.h"

namespace airlock::gateway {
namespace {

// Apache and Node.js close an idle connection after 5 s. A firewall that forgets one takes far longer.
constexpr Duration kUpstreamIdleLimit = 3s;
constexpr size_t kMaxIdleUpstreams = 32;

}  // namespace

void IdleUpstreams::keep(std::shared_ptr<Upstream> upstream) {
  if (!upstream->http1 || upstream->has_login) return;
  if (idle_.size() == kMaxIdleUpstreams) idle_.pop_front();
  idle_.push_back(std::move(upstream));
  close_expired();
  added_.notify_all();
}

std::shared_ptr<Upstream> IdleUpstreams::take(const Destination& destination, UpstreamKind kind,
                                              const std::shared_ptr<const GatewayConfig>& config) {
  close_expired();
  const auto fits = [&](const auto& each) {
    return each->kind == kind && each->route.destination == destination;
  };
  for (auto found = idle_.begin(); (found = std::find_if(found, idle_.end(), fits)) != idle_.end();) {
    auto upstream = std::move(*found);
    found = idle_.erase(found);
    if (upstream->is_usable_under(config)) return upstream;
  }
  return nullptr;
}

Task<> IdleUpstreams::keep_closing(ServerLink& server_link) {
  const auto close_all = [this](const GatewayConfig& /*latest*/) {
    idle_.clear();
    return Decision{InspectionMode::inspect};
  };
  return server_link.while_allowed(close_all, keep_closing_expired());
}

Task<> IdleUpstreams::keep_closing_expired() {
  for (;;) {
    co_await added_.until([this] { return !idle_.empty(); });
    co_await async::sleep(1s);
    close_expired();
  }
}

void IdleUpstreams::close_expired() {
  const Instant oldest = monotonic_now() - kUpstreamIdleLimit;
  std::erase_if(idle_, [&](const auto& each) { return each->last_used_at < oldest; });
}

}  // namespace airlock::gateway
