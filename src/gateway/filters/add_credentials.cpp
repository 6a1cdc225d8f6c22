#include "gateway/filters/add_credentials.h"

#include "base/text.h"
#include "gateway/credentials/aws.h"
#include "gateway/credentials/header_rule.h"
#include "gateway/credentials/placeholder.h"
#include "gateway/credentials/url_placeholder.h"

namespace airlock::gateway {

Task<http::Request> add_credentials(CredentialsUsed& credentials, const NormalizedRequest& normalized,
                                    GuestRequest& guest, const Decision& decision) {
  const policy::HeaderRule* rule = credentials.header_rule();
  const std::optional<AwsRequest> aws = find_aws_request(credentials, normalized.request);
  http::Headers from_guest = normalized.request.headers;
  if (aws) from_guest.remove("Authorization");
  if (rule != nullptr) {
    for (const auto& [name, value] : rule->headers) from_guest.remove(name);
  }

  http::Request request{normalized.request.method, normalized.request.target};
  bool has_credential = swap_placeholders_in_target(credentials, request.target) || aws ||
                        (rule != nullptr && !rule->headers.empty());
  for (http::Headers::Field field : from_guest) {
    const bool is_ours = swap_placeholders(credentials, field);
    has_credential = has_credential || is_ours;
    if (decision.require_credential && !is_ours &&
        could_authenticate(credentials.policy(), lower_case(field.first))) {
      throw Refused(reason::kCredential, "its rule allows only the sandbox's own credential, and " +
                                             in_quotes(field.first) + " holds another");
    }
    request.headers.add(field.first, field.second);
  }
  if (decision.require_credential && !has_credential)
    throw Refused(reason::kCredential, "its rule requires the sandbox's own credential");

  if (rule != nullptr) apply_header_rule(credentials, *rule, request.headers);
  if (aws) co_await sign_again(credentials, *aws, request, guest, normalized.expects_continue);
  co_return request;
}

}  // namespace airlock::gateway
