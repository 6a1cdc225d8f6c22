#include "control/egress/external_secrets.h"

namespace airlock::control {

using secret_sources::Reference;

void ExternalSecrets::require_allowed(const TenantId& tenant, const Secret& reference) const {
  fetcher_.config().require_allowed(tenants_.name_of(tenant), Reference::parse(reference.reveal()));
}

Task<CurrentValue> ExternalSecrets::current(TenantId tenant, Secret reference, Renewal renewal) {
  constexpr size_t kThreads = 4;
  const auto period = fetcher_.config().refresh;
  try {
    require_allowed(tenant, reference);
  } catch (const Error& error) {
    co_return CurrentValue{.failure = error.what(), .refresh_at = Time::max()};
  }
  if (const auto known = by_reference_.find(reference.reveal());
      known != by_reference_.end() && renewal == Renewal::skip)
    co_return known->second;
  const auto lock = co_await fetching_.lock(reference.reveal());
  std::erase_if(by_reference_, [&](const auto& each) { return each.second.refresh_at + 1h < now(); });
  CurrentValue latest =
      by_reference_.contains(reference.reveal()) ? by_reference_.at(reference.reveal()) : CurrentValue();
  if (latest.refresh_at > now()) co_return latest;

  if (!threads_) threads_.emplace(kThreads);
  std::optional<Secret> fetched;
  const auto error = co_await async::attempt(async::store_result(
      threads_->run([&] { return fetcher_.fetch(Reference::parse(reference.reveal())); }), fetched));
  co_await async::throw_if_cancelled();
  Secret value = fetched.value_or(Secret());
  if (!latest.value.empty() && latest.value.reveal() != value.reveal()) latest.earlier_value = latest.value;
  latest.value = std::move(value);
  latest.failure = error ? printable(error->what(), 200) : "";
  latest.refresh_at = now() + (error ? std::min<std::chrono::milliseconds>(period, 10s) : period);
  if (error) spdlog::warn("cannot read {}: {}", printable(reference.reveal()), latest.failure);
  co_return by_reference_[reference.reveal()] = latest;
}

}  // namespace airlock::control
