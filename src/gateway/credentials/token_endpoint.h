// A client in the guest may try to renew an access token by itself. The server has the real refresh token or
// key, so the gateway answers in the token endpoint's place, with the placeholder. Nothing is sent to the
// endpoint.
#pragma once

#include "gateway/filters/normalize.h"

namespace airlock::gateway {

bool is_token_request(const policy::Policy& policy, const NormalizedRequest& request);
Task<> answer_token_request(const policy::Policy& policy, const NormalizedRequest& request,
                            GuestRequest& guest);

}  // namespace airlock::gateway
