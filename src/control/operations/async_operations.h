// Changes to a sandbox that are accepted at once, run in the background, and can be polled by their id.
//
// An operation is stored before it is acknowledged, and again when it ends. A sandbox's operations run one at
// a time, in the order in which they were started. An operation that fails because the sandbox is already in
// the wanted state counts as a success.
#pragma once

#include "control/sandbox/registry.h"

namespace airlock::control {

class AsyncOperations {
 public:
  using Work = std::function<Task<>()>;
  // Returns the API's code for a failure. The code is stored with the operation.
  using ErrorCodeName = const char* (*)(ErrorCode);

  AsyncOperations(Services& services, SandboxRegistry& registry) : services_(services), registry_(registry) {}

  // Throws unless the sandbox exists. One that is waiting for its image is a conflict, so that no client
  // takes it for deleted.
  Task<> require_sandbox(TenantId tenant, SandboxId sandbox);
  // Stores a new operation. Pass the result to run().
  Task<store::AsyncOperation> accept(TenantId tenant, SandboxId sandbox, Transition transition,
                                     std::optional<BuildId> pull = {});
  // Starts `work` in the background, and waits up to `max_wait` for it to end. Returns the operation as it is
  // then. Cancelling ends only the wait.
  Task<store::AsyncOperation> run(store::AsyncOperation operation, Work work, ErrorCodeName name_of_error,
                                  Duration max_wait);
  // Throws ErrorCode::not_found if the tenant has no such operation.
  Task<store::AsyncOperation> get(TenantId tenant, OperationId id);

 private:
  struct Running {
    store::AsyncOperation operation;
    async::Condition ended;
  };

  Task<> execute(std::shared_ptr<Running> running, Work work, ErrorCodeName name_of_error);
  Task<bool> reached_goal(const store::AsyncOperation& operation, const Error& error);
  Task<> store_outcome(const store::AsyncOperation& operation);

  Services& services_;
  SandboxRegistry& registry_;
  // One queue for each sandbox.
  async::KeyedMutex queues_;
};

}  // namespace airlock::control
