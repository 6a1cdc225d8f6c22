// Helpers for the routes about sandboxes.
#pragma once

#include "api/v1/call.h"

namespace airlock::api::v1 {

json::object describe(const Call& call, const store::Sandbox& sandbox);
json::object describe(const Resources& resources);
json::object describe(const control::UsageSample& sample);

build::Login login_in(const JsonFields& fields);

// Converts any of this API's ways to name a template or a snapshot into the name that the control plane
// takes.
Task<std::string> resolve_template_reference(Call& call, std::string text);

// Starts `work` as an asynchronous operation, and returns the 202 body. If the operation ends within two
// seconds, the body includes it. The work outlives the request.
Task<json::value> run_operation(Call& call, SandboxId sandbox, const control::Transition& transition,
                                std::function<Task<>()> work, std::optional<BuildId> pull = {});

}  // namespace airlock::api::v1
