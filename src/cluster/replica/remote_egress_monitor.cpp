#include "cluster/replica/remote_egress_monitor.h"

#include <span>

namespace airlock::cluster {
namespace {

using node::EgressListing;

bool can_answer(const RemoteNode& node) {
  return node.connection && node.connection->status.supports_egress_monitor();
}

// A node that hangs must not hide the questions of the others.
Task<> add_listing_of(RemoteNode& node, const wire::Call& call, EgressListing& listing) {
  const auto error = co_await async::attempt([&]() -> Task<> {
    const wire::Reply reply = co_await async::with_timeout(3s, "the node", node.ask(call));
    const boost::json::array items = boost::json::parse(reply.json()).as_array();
    listing.items.insert(listing.items.end(), items.begin(), items.end());
    listing.truncated = listing.truncated || reply.truncated();
  }());
  listing.truncated = listing.truncated || error.has_value();
}

Task<> add_listings_of(std::span<RemoteNode*> nodes, const wire::Call& call, EgressListing& listing) {
  if (nodes.size() == 1) co_return co_await add_listing_of(*nodes.front(), call, listing);
  const size_t half = nodes.size() / 2;
  co_await async::both(add_listings_of(nodes.first(half), call, listing),
                       add_listings_of(nodes.subspan(half), call, listing));
}

}  // namespace

Task<EgressListing> RemoteEgressMonitor::ask_all(wire::Call call) {
  EgressListing listing;
  std::vector<RemoteNode*> able;
  for (auto& [id, node] : nodes_) {
    if (can_answer(node)) able.push_back(&node);
    listing.truncated = listing.truncated || (!can_answer(node) && !node.lost && !node.record.name.empty());
  }
  if (!able.empty()) co_await add_listings_of(able, call, listing);
  co_return listing;
}

Task<EgressListing> RemoteEgressMonitor::questions(TenantId tenant, std::optional<SandboxId> sandbox) {
  wire::Call call;
  call.mutable_list_questions()->set_tenant(tenant.str());
  if (sandbox) call.mutable_list_questions()->set_sandbox(sandbox->str());
  EgressListing listing = co_await ask_all(std::move(call));
  listing.sort_and_truncate("asked_at", EgressListing::Order::oldest_first);
  co_return listing;
}

Task<EgressListing> RemoteEgressMonitor::blocked(TenantId tenant) {
  wire::Call call;
  call.mutable_list_blocked()->set_tenant(tenant.str());
  EgressListing listing = co_await ask_all(std::move(call));
  listing.sort_and_truncate("last_time", EgressListing::Order::newest_first);
  co_return listing;
}

Task<> RemoteEgressMonitor::answer(NodeId node, SandboxId sandbox, std::string question, bool approve_once) {
  if (!nodes_.contains(node)) throw node::question_is_gone();
  wire::Call call;
  call.mutable_answer()->set_sandbox(sandbox.str());
  call.mutable_answer()->set_question(question);
  call.mutable_answer()->set_approve_once(approve_once);
  co_await nodes_.at(node).ask(std::move(call));
}

Task<policy::OperatorLimits> RemoteEgressMonitor::operator_limits(NodeId node) {
  auto chosen = nodes_.find(node);
  if (chosen == nodes_.end() || !can_answer(chosen->second))
    chosen = std::ranges::find_if(nodes_, [](const auto& each) { return can_answer(each.second); });
  if (chosen == nodes_.end())
    throw Error(ErrorCode::unavailable, "no node is connected that could say what the operator's ceiling is");
  wire::Call call;
  call.mutable_operator_limits();
  const wire::Reply reply =
      co_await async::with_timeout(15s, "the node", chosen->second.ask(std::move(call)));
  co_return policy::OperatorLimits{reply.json(),
                                   {reply.opened_ranges().begin(), reply.opened_ranges().end()}};
}

}  // namespace airlock::cluster
