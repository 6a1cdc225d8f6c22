#include "node/pool/pools.h"

namespace airlock::node {
namespace {

constexpr Duration kUnusedLimit = 5min;
constexpr std::ptrdiff_t kMaxOnDemandPools = 4;

}  // namespace

std::shared_ptr<Pool> Pools::start_pool(const VmConfig& vm_config,
                                        std::shared_ptr<const CachedSnapshot> snapshot) {
  auto pool = std::make_shared<Pool>(environment_, memory_budget_, vm_config, setup_, std::move(snapshot),
                                     PoolSize(size_, growth_, vm_config.resources.memory_mib));
  pool->start();
  return pool;
}

Task<> Pools::keep(VmConfig vm_config, std::shared_ptr<const CachedSnapshot> snapshot) {
  if (closed_) co_return;
  const auto previous = std::exchange(default_pool_, start_pool(vm_config, std::move(snapshot)));
  if (previous) co_await previous->close();
}

std::map<VmConfig, size_t> Pools::ready() const {
  std::map<VmConfig, size_t> counts;
  if (default_pool_) counts[default_pool_->vm_config()] = default_pool_->ready();
  for (const auto& [vm_config, demand] : demands_) {
    if (demand.pool) counts.emplace(vm_config, demand.pool->ready());
  }
  return counts;
}

void Pools::note_miss(const VmConfig& vm_config, std::shared_ptr<const CachedSnapshot> snapshot) {
  if (closed_ || size_ == 0 || (default_pool_ && default_pool_->vm_config() == vm_config)) return;
  const auto [found, first] = demands_.try_emplace(vm_config);
  Demand& demand = found->second;
  demand.last = monotonic_now();
  if (first) return environment_.tasks->spawn("expiring a pool", expire(vm_config));
  const auto open =
      std::ranges::count_if(demands_, [](const auto& each) { return each.second.pool != nullptr; });
  if (snapshot && !demand.pool && open < kMaxOnDemandPools)
    demand.pool = start_pool(vm_config, std::move(snapshot));
}

std::optional<Pool::Taken> Pools::take(const VmConfig& vm_config) {
  if (default_pool_ && default_pool_->vm_config() == vm_config) return default_pool_->take();
  const auto found = demands_.find(vm_config);
  if (found == demands_.end() || !found->second.pool) return std::nullopt;
  found->second.last = monotonic_now();
  return found->second.pool->take();
}

Task<> Pools::expire(VmConfig vm_config) {
  while (demands_.contains(vm_config) && monotonic_now() < demands_.at(vm_config).last + kUnusedLimit)
    co_await async::sleep(demands_.at(vm_config).last + kUnusedLimit - monotonic_now());
  co_await close_where([&](const VmConfig& each) { return each == vm_config; });
}

Task<> Pools::close_where(std::function<bool(const VmConfig&)> unwanted) {
  std::vector<std::shared_ptr<Pool>> pools;
  std::erase_if(demands_, [&](const auto& each) {
    if (unwanted(each.first) && each.second.pool) pools.push_back(each.second.pool);
    return unwanted(each.first);
  });
  for (const auto& pool : pools) co_await pool->close();
}

Task<> Pools::close() {
  closed_ = true;
  if (default_pool_) co_await default_pool_->close();
  co_await close_where([](const VmConfig&) { return true; });
}

}  // namespace airlock::node
