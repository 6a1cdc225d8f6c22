// Derives a narrow policy from the traffic that a sandbox was allowed.
//
// For each destination it keeps the methods, and for each method a few path prefixes. When there are too many
// prefixes, it shortens them all. Its memory is therefore bounded, whatever the guest does.
#pragma once

#include <set>

#include "policy/document.h"

namespace airlock::policy {

class Learner {
 public:
  // Returns true if the traffic was not yet covered. Adding only such traffic to a new Learner, in the same
  // order, gives the same result.
  bool add(const Traffic& traffic);

  // False once the traffic has been too varied to keep track of.
  [[nodiscard]] bool is_complete() const { return changes_ < kMaxChanges; }
  // Returns `current` with the learned allow rules in place of its own, and with the default `deny`. A rule
  // keeps the mode and the need for a credential that `current` gives its traffic.
  [[nodiscard]] json::object policy_from(json::object current) const;

 private:
  static constexpr size_t kMaxChanges = 2000;

  struct Paths {
    bool add(const std::string& path);

    // How many segments of a path are kept.
    size_t depth = 8;
    // An empty prefix covers every path.
    std::set<std::string> prefixes;
  };

  struct Use {
    Destination destination;
    bool has_uninspected_connection = false;
    std::map<std::string, Paths> by_method;
  };

  static void add_rules_for_requests(json::array& rules, const Use& use, const Rules& current);

  std::map<std::string, Use> by_destination_;
  size_t changes_ = 0;
};

}  // namespace airlock::policy
