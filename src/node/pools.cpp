#include "node/pools.h"

namespace airlock::node {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Duration kUnusedLimit = 5min;
constexpr std::ptrdiff_t kMaxPassingPools = 4;

}  // namespace

Task<> Pools::keep(Blueprint blueprint, std::shared_ptr<const CachedSnapshot> snapshot) {
  if (closed_) co_return;
  const auto former = std::exchange(
      lasting_, std::make_shared<Pool>(hypervisor_, capacity_, blueprint, setup_, std::move(snapshot),
                                       PoolSize(size_, growth_, blueprint.resources.memory_mib)));
  if (former) co_await former->close();
}

std::map<Blueprint, size_t> Pools::ready() const {
  std::map<Blueprint, size_t> counts;
  if (lasting_) counts[lasting_->blueprint()] = lasting_->ready();
  for (const auto& [blueprint, demand] : demands_) {
    if (demand.pool) counts.emplace(blueprint, demand.pool->ready());
  }
  return counts;
}

void Pools::note_miss(const Blueprint& blueprint, std::shared_ptr<const CachedSnapshot> snapshot) {
  if (closed_ || size_ == 0 || (lasting_ && lasting_->blueprint() == blueprint)) return;
  const auto [found, first] = demands_.try_emplace(blueprint);
  Demand& demand = found->second;
  demand.last = Clock::now();
  if (first) return async::detach("expiring a pool", expire(blueprint));
  const auto open =
      std::ranges::count_if(demands_, [](const auto& each) { return each.second.pool != nullptr; });
  if (!demand.pool && open < kMaxPassingPools)
    demand.pool = std::make_shared<Pool>(hypervisor_, capacity_, blueprint, setup_, std::move(snapshot),
                                         PoolSize(size_, growth_, blueprint.resources.memory_mib));
}

std::optional<Pool::Taken> Pools::take(const Blueprint& blueprint) {
  if (lasting_ && lasting_->blueprint() == blueprint) return lasting_->take();
  const auto found = demands_.find(blueprint);
  if (found == demands_.end() || !found->second.pool) return std::nullopt;
  found->second.last = Clock::now();
  return found->second.pool->take();
}

Task<> Pools::expire(Blueprint blueprint) {
  while (demands_.contains(blueprint) && Clock::now() < demands_.at(blueprint).last + kUnusedLimit)
    co_await async::sleep(demands_.at(blueprint).last + kUnusedLimit - Clock::now());
  co_await close_where([&](const Blueprint& each) { return each == blueprint; });
}

Task<> Pools::close_where(std::function<bool(const Blueprint&)> unwanted) {
  std::vector<std::shared_ptr<Pool>> pools;
  std::erase_if(demands_, [&](const auto& each) {
    if (unwanted(each.first) && each.second.pool) pools.push_back(each.second.pool);
    return unwanted(each.first);
  });
  for (const auto& pool : pools) co_await pool->close();
}

Task<> Pools::close() {
  closed_ = true;
  if (lasting_) co_await lasting_->close();
  co_await close_where([](const Blueprint&) { return true; });
}

}  // namespace airlock::node
