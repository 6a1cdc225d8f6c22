// Step 2 of the request pipeline: asks the policy whether the request is allowed.
#pragma once

#include "gateway/dialer.h"
#include "gateway/filters/normalize.h"
#include "gateway/questions.h"

namespace airlock::gateway {

// Throws Refused unless the request is allowed.
Decision authorize(const GatewayConfig& config, const NormalizedRequest& request, Approval approval);

// Decides under a new config whether a request in progress may continue. `original` is the decision that let
// it start.
Decision reauthorize(const GatewayConfig& config, const NormalizedRequest& request, Approval approval,
                     const Decision& original, const Route& route);

}  // namespace airlock::gateway
