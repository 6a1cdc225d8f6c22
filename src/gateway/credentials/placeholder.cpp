#include "gateway/credentials/placeholder.h"

#include <algorithm>

#include "base/text.h"
#include "crypto/base64.h"

namespace airlock::gateway {
namespace {

// The headers in which ordinary clients put a key. A placeholder in any other header is left unchanged,
// because an origin may store or publish such a header.
constexpr std::array<std::string_view, 14> kAuthenticationHeaders = {
    "authorization",  "x-api-key",
    "api-key",        "apikey",
    "x-goog-api-key", "x-auth-token",
    "x-auth-key",     "x-access-token",
    "private-token",  "x-github-token",
    "x-vault-token",  "dd-api-key",
    "xi-api-key",     "ocp-apim-subscription-key"};

bool is_authentication(const std::string& lower_name) {
  return std::ranges::count(kAuthenticationHeaders, lower_name) > 0;
}

// A header's value, decoded if it uses Basic authentication.
struct Credential {
  bool basic = false;
  std::string text;

  // A secret may already be base64, in which case its placeholder follows "Basic" unencoded.
  static Credential parse(const std::string& value, const std::vector<policy::SecretGrant>& grants) {
    const auto [scheme, rest] = split_once(value, ' ');
    const bool encoded = equal_ignoring_case(scheme, "Basic") &&
                         std::ranges::count(grants, trim(rest), &policy::SecretGrant::placeholder) == 0;
    const auto decoded = encoded ? base64_decode(trim(rest)) : std::nullopt;
    return decoded ? Credential{true, *decoded} : Credential{false, value};
  }

  [[nodiscard]] std::string encoded() const { return basic ? "Basic " + base64_encode(text) : text; }
};

// In `skeleton`, each placeholder has been replaced by a line feed, which no header can contain. The
// remaining text must be a scheme or a user name, and too short to be someone else's key.
bool is_only_placeholders(const Credential& skeleton) {
  constexpr size_t kLongestLabel = 16;
  const std::string& text = skeleton.text;
  if (text.size() > kLongestLabel + 1) return false;
  if (skeleton.basic) return text.starts_with("\n:") || text.ends_with(":\n");
  return text == "\n" || split_once(text, ' ').second == "\n";
}

}  // namespace

bool swap_placeholders(CredentialsUsed& credentials, http::Headers::Field& field) {
  const std::string name = lower_case(field.first);
  const auto& grants = credentials.policy().grants;
  Credential credential = Credential::parse(field.second, grants);
  Credential skeleton = credential;
  std::ranges::replace(skeleton.text, '\n', ' ');
  bool swapped = false;
  for (const policy::SecretGrant& grant : grants) {
    const bool has_own_place = grant.aws || !grant.query.empty() || !grant.path.empty();
    const bool applies = credentials.applies(grant) && ((is_authentication(name) && !has_own_place) ||
                                                        std::ranges::count(grant.headers, name) > 0);
    if (!applies || skeleton.text.find(grant.placeholder) == std::string::npos) continue;
    skeleton.text.replace(skeleton.text.find(grant.placeholder), grant.placeholder.size(), "\n");
    credential.text.replace(credential.text.find(grant.placeholder), grant.placeholder.size(),
                            credentials.value_of(grant.secret));
    swapped = true;
  }
  if (swapped) field.second = credential.encoded();
  return swapped && is_only_placeholders(skeleton);
}

bool could_authenticate(const policy::Policy& policy, const std::string& lower_name) {
  return is_authentication(lower_name) || lower_name == "cookie" ||
         std::ranges::any_of(policy.grants, [&](const policy::SecretGrant& grant) {
           return std::ranges::count(grant.headers, lower_name) > 0;
         });
}

}  // namespace airlock::gateway
