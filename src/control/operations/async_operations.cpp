#include "control/operations/async_operations.h"

#include "base/public_id.h"

namespace airlock::control {

using store::AsyncOperation;

Task<> AsyncOperations::require_sandbox(TenantId tenant, SandboxId sandbox) {
  std::optional<store::Sandbox> found;
  if (!co_await async::attempt(async::store_result(registry_.inspect(tenant, sandbox), found))) co_return;
  if (co_await services_.database.async_operations.is_waiting_for_image(tenant, sandbox))
    throw Error(ErrorCode::conflict,
                "the sandbox is waiting for its image; try again when its create has ended");
  // The create may have ended meanwhile.
  co_await registry_.inspect(tenant, sandbox);
}

Task<AsyncOperation> AsyncOperations::accept(TenantId tenant, SandboxId sandbox, Transition transition,
                                             std::optional<BuildId> pull) {
  AsyncOperation operation{std::move(tenant),
                           OperationId::random_uuid(),
                           std::move(sandbox),
                           std::string(transition.kind),
                           transition.to.value_or(State::running),
                           now()};
  operation.pull = std::move(pull);
  const auto error = co_await async::attempt(services_.database.async_operations.put(operation));
  // A delete proceeds without its record, because deleting sandboxes is how a full disk is freed.
  if (error && transition.kind != kDelete.kind) error->rethrow();
  co_return operation;
}

Task<AsyncOperation> AsyncOperations::run(AsyncOperation operation, Work work, ErrorCodeName name_of_error,
                                          Duration max_wait) {
  const auto running = std::make_shared<Running>(std::move(operation));
  services_.tasks.spawn("an operation", execute(running, std::move(work), name_of_error));
  co_await async::race(running->ended.until([&] { return running->operation.ended_at.has_value(); }),
                       async::sleep(max_wait));
  co_return running->operation;
}

Task<> AsyncOperations::execute(std::shared_ptr<Running> running, Work work, ErrorCodeName name_of_error) {
  AsyncOperation operation = running->operation;
  const auto lock = co_await queues_.lock(operation.sandbox.str());
  const auto error = co_await async::attempt(work());
  if (error && !co_await reached_goal(operation, *error)) {
    operation.error_code = name_of_error(error->code());
    operation.error = valid_utf8(error->what());
  }
  operation.ended_at = now();
  co_await store_outcome(operation);
  running->operation = operation;
  running->ended.notify_all();
}

Task<bool> AsyncOperations::reached_goal(const AsyncOperation& operation, const Error& error) {
  std::optional<store::Sandbox> sandbox;
  co_await async::attempt(
      async::store_result(registry_.inspect(operation.tenant, operation.sandbox), sandbox));
  if (!sandbox) co_return false;
  if (operation.goal == State::deleted) co_return sandbox->ended() && sandbox->state != State::failed;
  // Two cases do not count as suspended. The host will wake a sandbox that it suspended itself, and a sandbox
  // that crashed during this suspend has lost its memory.
  co_return sandbox->state == operation.goal && sandbox->resume_ttl == 0s &&
      (!sandbox->crashed || error.code() == ErrorCode::conflict);
}

Task<> AsyncOperations::store_outcome(const AsyncOperation& operation) {
  while (const auto error = co_await async::attempt(services_.database.async_operations.put(operation))) {
    spdlog::warn("cannot record the end of {}: {}", public_id(operation.id), error->what());
    if (now() - operation.created_at > 1h) break;
    co_await async::sleep(5s);
  }
}

Task<AsyncOperation> AsyncOperations::get(TenantId tenant, OperationId id) {
  if (auto operation = co_await services_.database.async_operations.find(tenant, id))
    co_return *std::move(operation);
  throw Error(ErrorCode::not_found, "operation " + public_id(id) + " not found");
}

}  // namespace airlock::control
