#include "control/egress/token_requests.h"

#include "base/text.h"
#include "crypto/base64.h"
#include "crypto/rsa.h"
#include "net/http/request_target.h"
#include "net/http/url.h"

namespace airlock::control {
namespace {

constexpr size_t kMaxReplyBytes = size_t{64} * 1024;

std::string form_of(const Variables& fields) {
  std::string form;
  for (const auto& [name, value] : fields) {
    if (!value.empty())
      form += fmt::format("{}{}={}", form.empty() ? "" : "&", name, http::percent_encode(value));
  }
  return form;
}

// GitHub shows its ids as numbers, and users write them either way.
std::string id_in(const JsonFields& secret, std::string_view name) {
  const json::value* value = secret.find(name);
  return value != nullptr && value->is_int64() ? serialize(*value) : secret.required_text(name);
}

std::string signed_assertion(const JsonFields& secret, json::object claims, Time now) {
  // GitHub accepts a lifetime of at most ten minutes, and the endpoint's clock may be behind.
  claims["iat"] = (now - 1min).time_since_epoch() / 1s;
  claims["exp"] = (now + 8min).time_since_epoch() / 1s;
  return RsaKey::from_pem(Secret(secret.required_text("private_key")))
      .sign_jwt(secret.text("private_key_id").value_or(""), serialize(claims));
}

void add_oauth2_grant(const JsonFields& secret, OutboundPost& request) {
  const std::string client_id = secret.required_text("client_id");
  const std::string client_secret = secret.text("client_secret").value_or("");
  const std::string refresh_token = secret.text("refresh_token").value_or("");
  if (client_secret.empty() && refresh_token.empty())
    secret.refuse("refresh_token", "is needed, unless there is a client_secret");
  const std::string client_auth = secret.text("client_auth").value_or("body");
  if (client_auth != "body" && client_auth != "basic") secret.refuse("client_auth", "must be body or basic");
  Variables form = {{"grant_type", refresh_token.empty() ? "client_credentials" : "refresh_token"},
                    {"refresh_token", refresh_token},
                    {"scope", secret.text("scope").value_or("")}};
  if (client_auth == "basic") {
    request.headers.add("Authorization", "Basic " + base64_encode(http::percent_encode(client_id) + ":" +
                                                                  http::percent_encode(client_secret)));
  } else {
    form.insert({{"client_id", client_id}, {"client_secret", client_secret}});
  }
  request.body = form_of(form);
}

Duration lifetime_in(const JsonFields& reply, Time now) {
  constexpr std::int64_t kMaxSeconds = std::int64_t{30} * 24 * 3600;
  std::optional<std::int64_t> seconds;
  // Some endpoints send the number as a string, or with a fraction.
  if (const json::value* value = reply.find("expires_in")) {
    const std::string text = value->is_string() ? std::string(value->get_string()) : serialize(*value);
    if (const auto lifetime = parse_duration(text + "s")) seconds = *lifetime / 1s;
    if (value->is_double())
      seconds = static_cast<std::int64_t>(std::clamp<double>(value->get_double(), 0, kMaxSeconds));
  } else if (const json::value* time = reply.find("expires_at"); time != nullptr && time->is_string()) {
    if (const auto end = parse_rfc3339(time->get_string())) seconds = (*end - now) / 1s;
  }
  return std::chrono::seconds(std::clamp<std::int64_t>(seconds.value_or(3600), 1, kMaxSeconds));
}

}  // namespace

std::string token_url_of(SecretKind kind, const JsonFields& secret) {
  std::string url;
  if (kind == SecretKind::github_app) {
    std::string api = secret.text("api_url").value_or("https://api.github.com");
    if (api.ends_with('/')) api.pop_back();
    url = fmt::format("{}/app/installations/{}/access_tokens", api,
                      http::percent_encode(id_in(secret, "installation_id")));
  } else {
    url = secret.required_text(kind == SecretKind::oauth2 ? "token_url" : "token_uri");
  }
  if (!url.starts_with("https://") || url.find('@') != std::string::npos)
    throw Error(ErrorCode::invalid_argument,
                "the token endpoint must be an https:// URL without a user name");
  http::parse_url(url);
  return url;
}

OutboundPost token_request_for(SecretKind kind, const JsonFields& secret, Time now) {
  OutboundPost request{token_url_of(kind, secret), {{"Accept", "application/json"}}, "", kMaxReplyBytes};
  if (kind == SecretKind::github_app) {
    request.headers.add("Authorization",
                        "Bearer " + signed_assertion(secret, {{"iss", id_in(secret, "app_id")}}, now));
    return request;
  }
  request.headers.add("Content-Type", "application/x-www-form-urlencoded");
  if (kind == SecretKind::oauth2) {
    add_oauth2_grant(secret, request);
    return request;
  }
  const json::object claims = {
      {"iss", secret.required_text("client_email")},
      {"aud", request.url},
      {"scope", secret.text("scope").value_or("https://www.googleapis.com/auth/cloud-platform")}};
  request.body = form_of({{"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"},
                          {"assertion", signed_assertion(secret, claims, now)}});
  return request;
}

IssuedToken parse_token_reply(const OutboundResponse& response, Time now) {
  constexpr std::array<std::string_view, 6> kErrorCodes = {"invalid_request",        "invalid_client",
                                                           "invalid_grant",          "unauthorized_client",
                                                           "unsupported_grant_type", "invalid_scope"};
  boost::system::error_code ignored;
  const json::value parsed = json::parse(response.body, ignored);
  const JsonFields reply(parsed.is_object() ? parsed.get_object() : json::object());
  const auto text = [&](std::string_view name) {
    const json::value* value = reply.find(name);
    return value != nullptr && value->is_string() ? std::string(value->get_string()) : "";
  };
  const std::string token = text("access_token").empty() ? text("token") : text("access_token");
  if (response.head.status / 100 == 2 && !token.empty())
    return {Secret(token), lifetime_in(reply, now), Secret(text("refresh_token"))};
  // The guest sees this message, and the rest of a reply may repeat the request.
  const bool has_code = std::ranges::count(kErrorCodes, text("error")) > 0;
  throw Error(ErrorCode::unavailable,
              fmt::format("its token endpoint answered {}, with {}", response.head.status,
                          has_code ? text("error") : "no token"));
}

}  // namespace airlock::control
