// What the gateways are refusing and holding, across all sandboxes of a tenant. The lists are JSON, in the
// form in which the API serves them.
#pragma once

#include "async/task.h"
#include "base/id.h"
#include "policy/document.h"

namespace airlock::node {

struct EgressListing {
  static constexpr size_t kMaxItems = 200;

  // Orders the items by a field that holds a time, and keeps the first `limit`.
  enum class Order : bool { oldest_first, newest_first };
  void sort_and_truncate(std::string_view field, Order order, size_t limit = kMaxItems);

  boost::json::array items;
  // There are more items, or a node did not answer.
  bool truncated = false;
};

class EgressMonitor {
 public:
  EgressMonitor() = default;
  EgressMonitor(const EgressMonitor&) = delete;
  EgressMonitor& operator=(const EgressMonitor&) = delete;
  virtual ~EgressMonitor() = default;

  // Oldest first.
  virtual Task<EgressListing> questions(TenantId tenant, std::optional<SandboxId> sandbox) = 0;
  // Newest first, for the sandboxes that have a VM.
  virtual Task<EgressListing> blocked(TenantId tenant) = 0;
  // Throws ErrorCode::not_found unless the question is open.
  virtual Task<> answer(NodeId node, SandboxId sandbox, std::string question, bool approve_once) = 0;
  // Those of that node, or of another if it is gone.
  virtual Task<policy::OperatorLimits> operator_limits(NodeId node) = 0;
};

Error question_is_gone();

}  // namespace airlock::node
