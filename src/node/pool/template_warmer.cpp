#include "node/pool/template_warmer.h"

#include "base/scope_guard.h"

namespace airlock::node {

void TemplateWarmer::note_cold_start(const VmConfig& vm_config, bool worth_pooling) {
  const Instant present = monotonic_now();
  std::erase_if(last_cold_starts_, [&](const auto& each) { return each.second + 1h < present; });
  const bool is_first = last_cold_starts_.insert_or_assign(vm_config, present).second;
  if (!is_first && queued_.insert(vm_config).second)
    environment_.tasks->spawn("making a template's warm snapshot", warm(vm_config, worth_pooling));
}

Task<> TemplateWarmer::warm(VmConfig vm_config, bool worth_pooling) {
  const ScopeGuard dequeue([&] { queued_.erase(vm_config); });
  const auto lock = co_await booting_.lock();
  auto reservation = memory_budget_.try_reserve(vm_config.resources.memory_mib);
  if (closed_ || !reservation) co_return;
  std::optional<std::shared_ptr<const CachedSnapshot>> snapshot;
  const auto error = co_await async::attempt(async::store_result(
      cache_.get(vm_config, {}, image::GuestRole::sandbox, jail::Priority::background), snapshot));
  reservation.reset();
  if (error && !closed_) spdlog::warn("cannot make a template's warm snapshot: {}", error->what());
  if (snapshot && worth_pooling) pools_.note_miss(vm_config, *std::move(snapshot));
}

}  // namespace airlock::node
