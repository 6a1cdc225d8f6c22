// The requests that get an access token, and their replies: OAuth 2's refresh token and client credentials
// grants (RFC 6749), its JWT grant as Google's service accounts use it (RFC 7523), and GitHub's installation
// tokens. This does no I/O.
#pragma once

#include "control/egress/outbound_http.h"
#include "control/egress/secret_kinds.h"

namespace airlock::control {

// The field of a stored value in which the server keeps the present access token.
inline constexpr std::string_view kTokenStateField = "airlock";

struct IssuedToken {
  Secret access_token;
  Duration lifetime;
  // Empty unless the endpoint has replaced the refresh token.
  Secret refresh_token;
};

std::string token_url_of(SecretKind kind, const JsonFields& secret);
// Throws if a field is missing or invalid.
OutboundPost token_request_for(SecretKind kind, const JsonFields& secret, Time now);
// Throws with an explanation that holds nothing of the reply but its status and its OAuth error code.
IssuedToken parse_token_reply(const OutboundResponse& response, Time now);

}  // namespace airlock::control
