// Before the request pipeline, under a policy that asks: holds a request that no rule covers.
#pragma once

#include "gateway/filters/audit.h"

namespace airlock::gateway {

// Throws Refused unless the answer is yes, or the policy now decides. The config may change meanwhile, so the
// pipeline then starts from its first step.
Task<Approval> ask_if_uncovered(Context& context, const GuestRequest& guest, RequestAudit& audit);

}  // namespace airlock::gateway
