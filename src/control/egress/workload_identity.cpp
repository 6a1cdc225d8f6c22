#include "control/egress/workload_identity.h"

#include "control/egress/resealing.h"
#include "crypto/base64.h"
#include "crypto/rsa.h"
#include "net/http/url.h"
#include "policy/policy.h"

namespace airlock::control {
namespace {

constexpr std::int64_t kValidPeriods = 3;

}  // namespace

WorkloadIdentity::WorkloadIdentity(store::Database& database, const Sealer& sealer, std::string base_url)
    : database_(database),
      sealer_(sealer),
      base_url_(std::move(base_url)),
      trust_domain_(lower_case(http::parse_url(base_url_).host())) {}

std::string WorkloadIdentity::issuer_of(const TenantId& tenant) const {
  return base_url_ + "/oidc/" + tenant.str();
}

Task<WorkloadIdentity::DecryptedKey> WorkloadIdentity::key_of(TenantId tenant) {
  const std::string context = encryption_context_of_signing_key(tenant);
  const auto lock = co_await generating_.lock(tenant.str());
  for (;;) {
    if (const auto stored = co_await database_.signing_keys.find(tenant))
      co_return DecryptedKey{stored->id, sealer_.open(stored->sealed_key, context)};
    const Secret der = co_await async::offload_bulk(RsaKey::generate);
    co_await database_.signing_keys.add(tenant, {random_id_text(), sealer_.seal(der, context)});
  }
}

Task<std::vector<node::EgressSecret>> WorkloadIdentity::tokens_for(const store::Sandbox& sandbox,
                                                                   const Variables& audiences) {
  std::vector<node::EgressSecret> tokens;
  if (audiences.empty()) co_return tokens;
  const DecryptedKey stored = co_await key_of(sandbox.tenant);
  boost::json::object claims = {
      {"iss", issuer_of(sandbox.tenant)},
      {"sub", fmt::format("spiffe://{}/{}/{}", trust_domain_, sandbox.tenant.str(), sandbox.id.str())},
      {"sandbox_id", sandbox.id.str()},
      {"template_id", sandbox.template_id.str()}};
  const std::int64_t period = current_period();
  co_await async::offload([&] {
    const RsaKey key(stored.der);
    for (const auto& [name, audience] : audiences) {
      for (std::int64_t age = 0; age < kValidPeriods; ++age) {
        claims["aud"] = audience;
        claims["iat"] = (period - age) * kPeriod.count();
        claims["exp"] = (period - age + kValidPeriods) * kPeriod.count();
        // No rule can refer to an earlier token, so the gateway only masks it.
        const std::string label =
            age == 0 ? std::string(policy::kIdentityPrefix) : fmt::format("earlier {}:", age);
        tokens.push_back({label + name, Secret(key.sign_jwt(stored.id, serialize(claims)))});
      }
    }
  });
  co_return tokens;
}

boost::json::object WorkloadIdentity::discovery_document(const TenantId& tenant) const {
  const auto list = [](std::string_view words) { return boost::json::value_from(split(words, ' ')); };
  return {{"issuer", issuer_of(tenant)},
          {"jwks_uri", issuer_of(tenant) + "/jwks"},
          {"response_types_supported", list("id_token")},
          {"subject_types_supported", list("public")},
          {"id_token_signing_alg_values_supported", list("RS256")},
          {"claims_supported", list("iss sub aud iat exp sandbox_id template_id")}};
}

Task<boost::json::object> WorkloadIdentity::public_keys(TenantId tenant) {
  const DecryptedKey stored = co_await key_of(std::move(tenant));
  const RsaKey key(stored.der);
  const boost::json::object described = {{"kty", "RSA"},
                                         {"use", "sig"},
                                         {"alg", "RS256"},
                                         {"kid", stored.id},
                                         {"n", base64url_encode(key.modulus())},
                                         {"e", base64url_encode(key.exponent())}};
  co_return boost::json::object{{"keys", boost::json::array(1, described)}};
}

}  // namespace airlock::control
