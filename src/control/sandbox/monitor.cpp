#include "control/sandbox/monitor.h"

#include "base/files.h"

namespace airlock::control {

Task<std::vector<UsageSample>> SandboxMonitor::usage(TenantId tenant, SandboxId id) {
  const auto live = co_await registry_.find(tenant, id);
  co_return std::vector(live->meter.samples().begin(), live->meter.samples().end());
}

const UsageSample* SandboxMonitor::latest_sample(const SandboxId& id) const {
  if (registry_.running(id) == nullptr) return nullptr;
  const auto& samples = registry_.live(id)->meter.samples();
  return samples.empty() ? nullptr : &samples.back();
}

LatestUsage SandboxMonitor::latest_usage_here(const TenantId& tenant,
                                              const std::vector<SandboxId>& ids) const {
  LatestUsage latest;
  for (const SandboxId& id : ids) {
    const UsageSample* sample = latest_sample(id);
    if (sample != nullptr && registry_.alive(id)->tenant == tenant) latest.emplace(id, *sample);
  }
  return latest;
}

Task<LatestUsage> SandboxMonitor::latest_usage(TenantId tenant, std::vector<SandboxId> ids) {
  LatestUsage latest = latest_usage_here(tenant, ids);
  latest.merge(co_await services_.peers.latest_usage(tenant, ids));
  co_return latest;
}

Task<LatestUsage> SandboxMonitor::available_usage(TenantId tenant, std::vector<SandboxId> ids) {
  LatestUsage latest = latest_usage_here(tenant, ids);
  std::erase_if(ids, [&](const SandboxId& id) { return registry_.live(id) != nullptr; });
  if (ids.empty()) co_return latest;
  std::optional<LatestUsage> elsewhere;
  const auto error = co_await async::attempt(
      async::with_timeout(1s, "asking the other replicas",
                          async::store_result(services_.peers.latest_usage(tenant, ids), elsewhere)));
  if (error) spdlog::debug("a list lacks some sandboxes' usage: {}", error->what());
  if (elsewhere) latest.merge(*elsewhere);
  co_return latest;
}

Task<std::vector<ActivityEntry>> SandboxMonitor::activity(TenantId tenant, SandboxId id) {
  const store::Sandbox record = co_await registry_.inspect(tenant, id);
  std::vector<ActivityEntry> entries;
  for (const auto& operation :
       co_await services_.database.sandboxes.latest_operations(tenant, id, kActivityEntriesKept))
    entries.push_back(activity_entry_of(operation, record));
  if (registry_.alive(id) == nullptr) co_return entries;
  std::vector<ActivityEntry> merged;
  std::ranges::merge(entries, registry_.live(id)->activity_log.entries(), std::back_inserter(merged), {},
                     &ActivityEntry::time, &ActivityEntry::time);
  co_return merged;
}

node::WriteHoldReason SandboxMonitor::write_hold(const SandboxId& id) const {
  const auto found = holds_.find(id);
  return found == holds_.end() ? node::WriteHoldReason::none : found->second;
}

std::vector<Metrics::SandboxCount> SandboxMonitor::count_sandboxes(const Tenants& tenants) const {
  std::map<std::pair<TenantId, State>, Metrics::SandboxCount> groups;
  for (const auto& [id, tenant] : tenants.all()) {
    for (const State state : {State::running, State::paused, State::suspended})
      groups[{id, state}] = {tenant.name, std::string(name_of(state))};
  }
  for (const auto& [id, live] : registry_.all()) {
    const auto group = groups.find({live->record().tenant, live->record().state});
    if (group == groups.end()) continue;
    ++group->second.sandboxes;
    if (const node::WriteHoldReason hold = write_hold(id); hold != node::WriteHoldReason::none)
      ++group->second.held[hold];
    group->second.memory_bytes += live->record().resources.memory_mib * kMiB;
  }
  std::vector<Metrics::SandboxCount> counts;
  counts.reserve(groups.size());
  for (const auto& [which, population] : groups) counts.push_back(population);
  return counts;
}

void SandboxMonitor::report_hold(const SandboxId& id, node::WriteHoldReason hold) {
  const store::Sandbox* sandbox = registry_.alive(id);
  if (sandbox == nullptr || !sandbox->vm) return;
  const bool held = hold != node::WriteHoldReason::none;
  const char* message = !held ? "writes go on, since there is room again"
                        : hold == node::WriteHoldReason::disk_full
                            ? "writes wait, since the host's disk is nearly full"
                            : "writes wait, since the tenant is at its storage quota";
  spdlog::log(held ? spdlog::level::warn : spdlog::level::info, "sandbox {}: {}", id.str(), message);
  registry_.live(id)->activity_log.add_event(held ? ActivityLevel::warn : ActivityLevel::info, message, {});
  services_.audit.add({.tenant = sandbox->tenant,
                       .sandbox = id,
                       .action = held ? "writes.hold" : "writes.release",
                       .details = held ? serialize(json::object{{"reason", name_of(hold)}}) : "{}"});
}

std::map<SandboxId, node::WriteHoldReason> SandboxMonitor::current_holds() const {
  node::StorageReport report = services_.fleet.storage_report();
  if (report.blocked_volumes.empty()) return report.holds;
  const auto is_blocked = [&](const VolumeMount& mount) {
    return !mount.read_only && report.blocked_volumes.contains(mount.id);
  };
  for (const auto& [id, live] : registry_.all()) {
    if (live->record().vm && std::ranges::any_of(live->record().volumes, is_blocked))
      report.holds.emplace(id, node::WriteHoldReason::disk_full);
  }
  return report.holds;
}

Task<> SandboxMonitor::keep_reporting_holds() {
  for (;; co_await async::sleep(500ms)) {
    auto before = std::exchange(holds_, current_holds());
    for (const auto& [id, hold] : holds_) {
      if (const auto known = before.extract(id); !known || known.mapped() != hold) report_hold(id, hold);
    }
    for (const auto& [id, hold] : before) report_hold(id, node::WriteHoldReason::none);
  }
}

}  // namespace airlock::control
