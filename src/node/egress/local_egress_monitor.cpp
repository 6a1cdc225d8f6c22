#include "node/egress/local_egress_monitor.h"

#include "base/public_id.h"

namespace airlock::node {
namespace {

namespace json = boost::json;

void append(EgressListing& listing, json::array items, const GatewayController& gateway) {
  const std::optional<SandboxId>& sandbox = gateway.sandbox();
  if (!sandbox) return;
  for (json::value& item : items) {
    item.as_object()["sandbox_id"] = public_id(*sandbox);
    listing.items.push_back(std::move(item));
  }
}

}  // namespace

LocalEgressMonitor::Gateways LocalEgressMonitor::gateways_of(const TenantId& tenant) const {
  Gateways gateways = gateways_();
  std::erase_if(gateways, [&](const auto& each) { return each->tenant() != tenant; });
  return gateways;
}

Task<EgressListing> LocalEgressMonitor::questions(TenantId tenant, std::optional<SandboxId> sandbox) {
  EgressListing listing;
  for (const auto& gateway : gateways_of(tenant)) {
    if (!sandbox || gateway->sandbox() == sandbox) append(listing, gateway->questions(), *gateway);
  }
  listing.sort_and_truncate("asked_at", EgressListing::Order::oldest_first);
  co_return listing;
}

Task<EgressListing> LocalEgressMonitor::blocked(TenantId tenant) {
  // So that one noisy sandbox cannot hide the others.
  constexpr size_t kMaxForOneSandbox = 50;
  Gateways gateways = gateways_of(tenant);
  std::erase_if(gateways, [](const auto& each) { return !each->log().last_refusal_time(); });
  std::ranges::sort(gateways, std::greater(),
                    [](const auto& each) { return each->log().last_refusal_time(); });
  EgressListing listing;
  for (const auto& gateway : gateways) {
    if (listing.items.size() >= EgressListing::kMaxItems) {
      listing.truncated = true;
      break;
    }
    json::array items = co_await gateway->blocked();
    listing.truncated = listing.truncated || items.size() > kMaxForOneSandbox;
    items.resize(std::min(items.size(), kMaxForOneSandbox));
    append(listing, std::move(items), *gateway);
  }
  listing.sort_and_truncate("last_time", EgressListing::Order::newest_first);
  co_return listing;
}

Task<> LocalEgressMonitor::answer(NodeId /*node*/, SandboxId sandbox, std::string question,
                                  bool approve_once) {
  for (const auto& gateway : gateways_()) {
    if (gateway->sandbox() == sandbox) co_return co_await gateway->answer(question, approve_once);
  }
  throw question_is_gone();
}

}  // namespace airlock::node
