#include "cluster/node/egress_monitor_service.h"

#include "control/fleet/fleet.h"

namespace airlock::cluster {
namespace {

wire::Reply reply_with(const node::EgressListing& listing) {
  wire::Reply reply;
  reply.set_json(serialize(listing.items));
  reply.set_truncated(listing.truncated);
  return reply;
}

}  // namespace

Task<wire::Reply> serve_egress_monitor_call(node::EgressMonitor& monitor, const wire::Call& call) {
  if (call.has_list_blocked())
    co_return reply_with(co_await monitor.blocked(TenantId::from(call.list_blocked().tenant())));
  if (const wire::Owner& owner = call.list_questions(); call.has_list_questions())
    co_return reply_with(
        co_await monitor.questions(TenantId::from(owner.tenant()), SandboxId::parse(owner.sandbox())));
  wire::Reply reply;
  if (const wire::Answer& answer = call.answer(); call.has_answer()) {
    co_await monitor.answer(control::unplaced(), SandboxId::from(answer.sandbox()), answer.question(),
                            answer.approve_once());
    co_return reply;
  }
  const policy::OperatorLimits limits = co_await monitor.operator_limits(control::unplaced());
  reply.set_json(limits.ceiling_json);
  reply.mutable_opened_ranges()->Add(limits.opened_ranges.begin(), limits.opened_ranges.end());
  co_return reply;
}

}  // namespace airlock::cluster
