#include "control/egress/egress_review.h"

#include "base/public_id.h"
#include "node/egress/blocked_traffic.h"
#include "policy/offers.h"

namespace airlock::control {
namespace {

json::value offered_rule(const json::object& question, const std::optional<std::string>& wanted) {
  for (const json::value& offer : question.at("offers").as_array()) {
    if (!wanted || offer.at("rule").as_string() == *wanted) return offer.at("rule");
  }
  throw Error(ErrorCode::invalid_argument,
              wanted ? in_quotes(*wanted) + " is not one of the question's offers"
                     : "no rule can name this request, so the answer can only be once or no");
}

}  // namespace

Task<policy::Rules> EgressReview::rules_of(store::Sandbox sandbox) {
  const policy::OperatorLimits limits =
      co_await services_.fleet.egress_monitor().operator_limits(sandbox.node);
  co_return policy::rules_from(egress_.current_document(sandbox), limits, now());
}

Task<node::EgressListing> EgressReview::with_names(TenantId tenant, node::EgressListing listing) {
  std::map<SandboxId, std::optional<store::Sandbox>> records;
  for (json::value& item : std::exchange(listing.items, {})) {
    const auto id = parse_public_id<SandboxId>(item.at("sandbox_id").as_string());
    if (!id) continue;
    if (!records.contains(*id)) {
      const auto error =
          co_await async::attempt(async::store_result(registry_.inspect(tenant, *id), records[*id]));
      if (error && error->code() != ErrorCode::not_found) error->rethrow();
    }
    const std::optional<store::Sandbox>& record = records.at(*id);
    if (!record) continue;
    item.as_object()["sandbox_name"] = record->name.empty() ? json::value() : json::value(record->name);
    listing.items.push_back(std::move(item));
  }
  co_return listing;
}

Task<node::EgressListing> EgressReview::blocked(TenantId tenant, std::optional<SandboxId> id) {
  if (!id) co_return co_await with_names(tenant, co_await services_.fleet.egress_monitor().blocked(tenant));
  const policy::Rules rules = co_await rules_of(co_await registry_.inspect(tenant, *id));
  const std::vector<node::EgressRecord> log = co_await egress_.records_after(tenant, *id, 0);
  json::array items = co_await async::offload_bulk([&] { return node::find_blocked_traffic(log, rules); });
  node::hide_recent_lookups(items, now());
  for (json::value& item : items) item.as_object()["sandbox_id"] = public_id(*id);
  co_return co_await with_names(tenant, {std::move(items)});
}

Task<node::EgressListing> EgressReview::questions(TenantId tenant, std::optional<SandboxId> id) {
  if (id) co_await registry_.inspect(tenant, *id);
  co_return co_await with_names(tenant, co_await services_.fleet.egress_monitor().questions(tenant, id));
}

Task<json::object> EgressReview::answer(TenantId tenant, SandboxId id, std::string question, Answer answer,
                                        std::optional<std::string> rule) {
  const node::EgressListing open = co_await questions(tenant, id);
  const auto* found = std::ranges::find_if(
      open.items, [&](const json::value& each) { return each.at("id").as_string() == question; });
  if (found == open.items.end()) throw node::question_is_gone();
  if (answer == Answer::always) {
    co_await egress_.allow(tenant, id, json::array(1, offered_rule(found->as_object(), rule)), std::nullopt);
  } else {
    const NodeId node = (co_await registry_.inspect(tenant, id)).node;
    co_await services_.fleet.egress_monitor().answer(node, id, question, answer == Answer::once);
  }
  co_return found->as_object();
}

Task<json::object> EgressReview::check(TenantId tenant, SandboxId id, policy::Traffic traffic) {
  const policy::Rules rules = co_await rules_of(co_await registry_.inspect(tenant, id));
  co_return co_await async::offload_bulk([&] { return policy::describe_verdict(rules, traffic); });
}

Task<LearnedPolicy> EgressReview::learned(TenantId tenant, SandboxId id) {
  json::object current = egress_.current_document(co_await registry_.inspect(tenant, id));
  const std::vector<node::EgressRecord> records = co_await egress_.records_after(tenant, id, 0);
  co_return co_await async::offload_bulk([&] {
    node::EgressLog log;
    for (const node::EgressRecord& record : records) log.keep(record);
    return LearnedPolicy{log.learner().policy_from(std::move(current)), log.learner().is_complete()};
  });
}

}  // namespace airlock::control
