// What sandboxes use and what has happened to them: usage samples, activity logs, and writes that are held
// back.
#pragma once

#include "control/sandbox/registry.h"

namespace airlock::control {

class SandboxMonitor {
 public:
  SandboxMonitor(Services& services, SandboxRegistry& registry) : services_(services), registry_(registry) {}

  // Oldest first.
  Task<std::vector<UsageSample>> usage(TenantId tenant, SandboxId id);
  // Null unless the sandbox is running here and has been measured.
  [[nodiscard]] const UsageSample* latest_sample(const SandboxId& id) const;
  // The latest sample of each of those sandboxes that is running, whichever server owns it.
  Task<LatestUsage> latest_usage(TenantId tenant, std::vector<SandboxId> ids);
  [[nodiscard]] LatestUsage latest_usage_here(const TenantId& tenant,
                                              const std::vector<SandboxId>& ids) const;
  // For a list, which must not fail or stall with another server. If a server does not answer promptly, only
  // this server's samples are returned.
  Task<LatestUsage> available_usage(TenantId tenant, std::vector<SandboxId> ids);

  // Oldest first. Works for any sandbox whose record is still stored.
  Task<std::vector<ActivityEntry>> activity(TenantId tenant, SandboxId id);
  // Why the sandbox's writes to its disk are waiting, if they are.
  [[nodiscard]] node::WriteHoldReason write_hold(const SandboxId& id) const;
  // This server's sandboxes, counted by tenant and state.
  [[nodiscard]] std::vector<Metrics::SandboxCount> count_sandboxes(const Tenants& tenants) const;

  // Logs and audits each start and end of a write hold, until it is cancelled.
  Task<> keep_reporting_holds();

 private:
  [[nodiscard]] std::map<SandboxId, node::WriteHoldReason> current_holds() const;
  void report_hold(const SandboxId& id, node::WriteHoldReason hold);

  Services& services_;
  SandboxRegistry& registry_;
  std::map<SandboxId, node::WriteHoldReason> holds_;
};

}  // namespace airlock::control
