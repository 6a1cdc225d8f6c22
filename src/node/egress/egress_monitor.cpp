#include "node/egress/egress_monitor.h"

#include <algorithm>

namespace airlock::node {

void EgressListing::sort_and_truncate(std::string_view field, Order order, size_t limit) {
  std::ranges::sort(items, [&](const boost::json::value& a, const boost::json::value& b) {
    const bool is_reversed = order == Order::newest_first;
    return (is_reversed ? b : a).at(field).as_string() < (is_reversed ? a : b).at(field).as_string();
  });
  truncated = truncated || items.size() > limit;
  items.resize(std::min(items.size(), limit));
}

Error question_is_gone() {
  return {ErrorCode::not_found, "that question is not open; it has been answered, or its time has run out"};
}

}  // namespace airlock::node
