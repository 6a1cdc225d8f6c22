// What a user needs to steer a sandbox's network: what is blocked, what is held for a question, what the
// policy would do with a request, and which policy the sandbox has needed so far.
#pragma once

#include "control/egress/sandbox_egress.h"
#include "node/egress/egress_monitor.h"
#include "policy/traffic.h"

namespace airlock::control {

enum class Answer : std::uint8_t { once, always, no };

struct LearnedPolicy {
  // It may hold credentials.
  json::object document;
  // False if the sandbox's traffic was too varied, so that rules are missing.
  bool is_complete;
};

class EgressReview {
 public:
  EgressReview(Services& services, SandboxRegistry& registry, SandboxEgress& egress)
      : services_(services), registry_(registry), egress_(egress) {}

  // Without a sandbox, both cover all of the tenant's sandboxes that have a VM.
  Task<node::EgressListing> blocked(TenantId tenant, std::optional<SandboxId> id);
  Task<node::EgressListing> questions(TenantId tenant, std::optional<SandboxId> id);
  // Returns the question. For `always`, `rule` is one of its offers, and by default the first.
  Task<json::object> answer(TenantId tenant, SandboxId id, std::string question, Answer answer,
                            std::optional<std::string> rule);

  Task<json::object> check(TenantId tenant, SandboxId id, policy::Traffic traffic);
  // Works for any sandbox whose record is still stored.
  Task<LearnedPolicy> learned(TenantId tenant, SandboxId id);

 private:
  Task<policy::Rules> rules_of(store::Sandbox sandbox);
  Task<node::EgressListing> with_names(TenantId tenant, node::EgressListing listing);

  Services& services_;
  SandboxRegistry& registry_;
  SandboxEgress& egress_;
};

}  // namespace airlock::control
