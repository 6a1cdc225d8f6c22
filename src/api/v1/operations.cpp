// The routes that change a sandbox in the background, and the route that polls such an operation.
#include "api/v1/errors.h"
#include "api/v1/handlers.h"
#include "api/v1/sandboxes.h"

namespace airlock::api::v1 {
namespace {

json::object describe_operation(const store::AsyncOperation& operation) {
  const bool failed = !operation.error_code.empty();
  const char* state = !operation.ended_at ? "running" : failed ? "failed" : "succeeded";
  const std::string_view action = split_once(operation.kind, '_').first;
  const json::object result = {{"type", "sandbox"},
                               {"sandbox_id", public_id(operation.sandbox)},
                               {"state", name_of(operation.goal)},
                               {"action", text_or_null(action == "create" ? "" : action)},
                               {"controller_response", nullptr}};
  const json::object error = {{"code", operation.error_code}, {"message", operation.error}};
  return {{"id", public_id(operation.id)},
          {"kind", operation.kind},
          {"state", state},
          {"target_type", "sandbox"},
          {"target_id", public_id(operation.sandbox)},
          {"progress_message", failed ? operation.error : state},
          {"terminal_error_code", text_or_null(operation.error_code)},
          {"terminal_error", failed ? json::value(error) : json::value()},
          {"result", operation.ended_at && !failed ? json::value(result) : json::value()},
          {"created_at", format_rfc3339(operation.created_at)},
          {"started_at", format_rfc3339(operation.created_at)},
          {"completed_at", text_or_null(operation.ended_at ? format_rfc3339(*operation.ended_at) : "")},
          {"updated_at", format_rfc3339(operation.ended_at.value_or(operation.created_at))}};
}

const char* terminal_error_code_of(ErrorCode code) {
  // SPACE's clients accept only the codes of its stable tier here, and quota_exceeded is not one of them.
  return code == ErrorCode::over_quota ? "failed_precondition" : error_mapping_of(code).code;
}

// `change` is called with control::Sandboxes, the tenant and the sandbox's id.
template <class Change>
Task<json::value> change_sandbox(Call& call, const control::Transition& transition, Change change) {
  const SandboxId id = call.sandbox_in_path();
  co_await call.control.operations.require_sandbox(call.tenant(), id);
  co_return co_await run_operation(call, id, transition,
                                   [&sandboxes = call.control.sandboxes, tenant = call.tenant(), id, change] {
                                     return std::invoke(change, sandboxes, tenant, id);
                                   });
}

}  // namespace

Task<json::value> run_operation(Call& call, SandboxId sandbox, const control::Transition& transition,
                                std::function<Task<>()> work, std::optional<BuildId> pull) {
  store::AsyncOperation operation =
      co_await call.control.operations.accept(call.tenant(), sandbox, transition, pull);
  json::object accepted = {{"operation_id", public_id(operation.id)}, {"sandbox_id", public_id(sandbox)}};
  if (pull) accepted["build_id"] = public_id(*pull);
  co_await async::attempt(call.set_replay_body(accepted));
  call.audit_now();

  operation = co_await call.control.operations.run(operation, std::move(work), terminal_error_code_of, 2s);
  if (!operation.ended_at) co_return accepted;
  accepted["operation"] = describe_operation(operation);
  co_await async::attempt(call.set_replay_body(accepted));
  co_return accepted;
}

Task<json::value> delete_sandbox(Call& call) {
  return change_sandbox(call, control::kDelete, &control::Sandboxes::remove);
}

Task<json::value> pause_sandbox(Call& call) {
  return change_sandbox(call, control::kPause, &control::Sandboxes::pause);
}

Task<json::value> suspend_sandbox(Call& call) {
  return change_sandbox(call, control::kSuspend,
                        [contents = contents_in(call.body)](control::Sandboxes& sandboxes,
                                                            const TenantId& tenant, const SandboxId& id) {
                          return sandboxes.suspend(tenant, id, {contents});
                        });
}

Task<json::value> wake_sandbox(Call& call) {
  return change_sandbox(call, control::kWake,
                        [contents = contents_in(call.body)](control::Sandboxes& sandboxes,
                                                            const TenantId& tenant, const SandboxId& id) {
                          return sandboxes.wake_with_default_lifetime(tenant, id, contents);
                        });
}

Task<json::value> get_operation(Call& call) {
  const auto operation = co_await call.control.operations.get(call.tenant(), call.id_in_path<OperationId>());
  json::object description = describe_operation(operation);
  if (operation.pull && !operation.ended_at) {
    const std::string line = co_await call.control.builds.progress(call.tenant(), *operation.pull);
    if (!line.empty()) description["progress_message"] = line;
  }
  co_return description;
}

}  // namespace airlock::api::v1
