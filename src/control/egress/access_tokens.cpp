#include "control/egress/access_tokens.h"

#include "control/egress/token_requests.h"

namespace airlock::control {
namespace {

// Longer than a request to the endpoint through a node.
constexpr std::chrono::seconds kLease = 45s;
// One a second, which outlasts a failover of the database.
constexpr int kAttemptsToStore = 300;
constexpr std::chrono::seconds kRetryAfterFailure = 10s;

struct TokenState {
  static TokenState of(const OpenedSecret& secret) {
    const JsonFields state = fields_of(secret.value).object(kTokenStateField);
    const auto time = [&](const char* name) {
      return parse_rfc3339(state.text(name).value_or("")).value_or(Time());
    };
    return {state.text("access_token").value_or(""),
            state.text("earlier_token").value_or(""),
            time("expires_at"),
            time("renew_at"),
            state.text("failure").value_or(""),
            state.text("lease").value_or(""),
            time("lease_until")};
  }

  // Returns the secret's value with this state.
  [[nodiscard]] json::object stored_in(const OpenedSecret& secret) const {
    json::object value = fields_of(secret.value).whole();
    value[kTokenStateField] = {{"access_token", access_token},
                               {"earlier_token", earlier_token},
                               {"expires_at", format_rfc3339(expires_at)},
                               {"renew_at", format_rfc3339(renew_at)},
                               {"failure", failure},
                               {"lease", lease},
                               {"lease_until", format_rfc3339(lease_until)}};
    return value;
  }

  [[nodiscard]] bool is_valid() const { return expires_at > now(); }
  [[nodiscard]] CurrentValue token(Time refresh_at) const {
    if (is_valid())
      return {Secret(access_token), Secret(earlier_token), "", std::min(refresh_at, expires_at)};
    return {Secret(), Secret(access_token), failure.empty() ? "its access token has expired" : failure,
            refresh_at};
  }

  std::string access_token;
  std::string earlier_token;
  Time expires_at;
  Time renew_at;
  std::string failure;
  std::string lease;
  Time lease_until;
};

}  // namespace

Task<std::optional<CurrentValue>> AccessTokens::current(TenantId tenant, std::string reference,
                                                        Renewal renewal) {
  std::optional<async::KeyedMutex::Lock> lock;
  if (renewal == Renewal::if_due) lock.emplace(co_await renewing_.lock(tenant.str() + "/" + reference));
  for (bool has_renewed = false;;) {
    const auto secret = co_await secrets_.open(tenant, reference);
    if (!secret || !yields_access_tokens(secret->record.kind)) co_return std::nullopt;
    TokenState state = TokenState::of(*secret);
    if (state.renew_at > now() || has_renewed || renewal == Renewal::skip)
      co_return state.token(state.renew_at);
    if (state.lease_until > now()) {
      if (state.is_valid()) co_return state.token(now() + 1s);
      co_await async::sleep(250ms);
      continue;
    }
    state.lease = random_id_text();
    state.lease_until = now() + kLease;
    if (!co_await secrets_.replace_value(*secret, Secret(serialize(state.stored_in(*secret))))) continue;
    // A reply that is abandoned may hold the only valid refresh token.
    co_await async::shielded(renew(*secret, state.lease));
    has_renewed = true;
  }
}

Task<> AccessTokens::renew(OpenedSecret secret, std::string lease) {
  TokenState state = TokenState::of(secret);
  state.lease_until = {};
  Secret refresh_token;
  const auto error = co_await async::attempt([&]() -> Task<> {
    const Time asked_at = now();
    const IssuedToken issued = parse_token_reply(
        co_await outbound_.post(token_request_for(secret.record.kind, fields_of(secret.value), asked_at)),
        asked_at);
    const auto lifetime = std::chrono::duration_cast<Time::duration>(issued.lifetime);
    state = {issued.access_token.reveal(), state.access_token, asked_at + lifetime,
             asked_at + lifetime * 2 / 3};
    refresh_token = issued.refresh_token;
  }());
  if (error) {
    state.failure = printable(error->what(), 200);
    state.renew_at = now() + kRetryAfterFailure;
    spdlog::warn("cannot renew the access token of the secret {}: {}", secret.record.name, state.failure);
  }

  // Returns false if the stored bytes have changed meanwhile, as they do when the storage key is replaced.
  const auto store = [&]() -> Task<bool> {
    const auto latest = co_await secrets_.open(secret.record.tenant, secret.record.reference());
    if (!latest || !yields_access_tokens(latest->record.kind)) co_return true;
    // Even after the lease has passed to another server, a refresh token that this one spent must be
    // replaced.
    const bool holds_spent_token =
        !refresh_token.empty() &&
        fields_of(latest->value).text("refresh_token") == fields_of(secret.value).text("refresh_token");
    if (TokenState::of(*latest).lease != lease &&
        (!holds_spent_token || latest->record.version != secret.record.version))
      co_return true;
    json::object value = state.stored_in(*latest);
    if (!refresh_token.empty() && value["refresh_token"].is_string())
      value["refresh_token"] = refresh_token.reveal();
    co_return co_await secrets_.replace_value(*latest, Secret(serialize(value)));
  };
  for (int attempts = 1;; ++attempts) {
    std::optional<bool> is_settled;
    const auto failure = co_await async::attempt(async::store_result(store(), is_settled));
    if (is_settled == true) break;
    if (failure && attempts >= kAttemptsToStore) failure->rethrow();
    if (failure) co_await async::sleep(1s);
  }
  co_await secrets_.reload_everywhere(secret.record.tenant);
}

}  // namespace airlock::control
