// The HTTP response to a request that the gateway refused or could not complete.
#pragma once

#include "gateway/context.h"
#include "net/http/channel.h"

namespace airlock::gateway {

// Says what was refused, why, and what to do next, in words that an agent can act on.
Task<> send_refusal(http::ServerChannel& incoming, AuditSubject subject, Decision decision,
                    std::string remedy = {});

}  // namespace airlock::gateway
