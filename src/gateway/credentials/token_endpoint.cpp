#include "gateway/credentials/token_endpoint.h"

#include <boost/json.hpp>

#include "base/text.h"

namespace airlock::gateway {
namespace {

bool is_for(const policy::SecretGrant& grant, const NormalizedRequest& request) {
  return grant.token_endpoint && request.request.method == "POST" &&
         grant.token_endpoint->destination == request.destination &&
         grant.token_endpoint->path == request.path();
}

}  // namespace

bool is_token_request(const policy::Policy& policy, const NormalizedRequest& request) {
  return std::ranges::any_of(policy.grants, [&](const auto& grant) { return is_for(grant, request); });
}

Task<> answer_token_request(const policy::Policy& policy, const NormalizedRequest& request,
                            GuestRequest& guest) {
  constexpr size_t kMaxRequestBytes = size_t{64} * 1024;
  constexpr std::chrono::seconds kLifetime = 1h;
  const std::string_view form = co_await guest.buffer_body(request.expects_continue, kMaxRequestBytes);
  // Of several secrets that have this endpoint, the client means the one whose placeholder it has sent.
  std::string placeholder;
  for (const policy::SecretGrant& grant : policy.grants) {
    if (is_for(grant, request) && (placeholder.empty() || form.find(grant.placeholder) != std::string::npos))
      placeholder = grant.placeholder;
  }
  const bool is_github_app = request.path().ends_with("/access_tokens");
  const std::string body = serialize(
      is_github_app
          ? boost::json::object{{"token", placeholder},
                                {"expires_at", format_rfc3339(now() + kLifetime).substr(0, 19) + "Z"}}
          : boost::json::object{{"access_token", placeholder},
                                {"refresh_token", placeholder},
                                {"token_type", "Bearer"},
                                {"expires_in", kLifetime.count()}});
  guest.can_explain_failure = false;
  co_await guest.channel.send(
      {is_github_app ? 201U : 200U, {{"Content-Type", "application/json"}, {"Cache-Control", "no-store"}}},
      body.size());
  co_await guest.channel.write_body(body);
  co_await guest.channel.finish_body({});
}

}  // namespace airlock::gateway
