// The operations that clients of the native API poll. They are in the table `errands`.
#pragma once

#include "store/repositories/repository.h"

namespace airlock::store {

class AsyncOperationRepository : public Repository {
 public:
  using Repository::Repository;

  Task<> put(AsyncOperation operation);
  Task<std::optional<AsyncOperation>> find(TenantId tenant, OperationId id);
  // Whether the create of that sandbox has been accepted with a pull, and has not ended.
  Task<bool> is_waiting_for_image(TenantId tenant, SandboxId sandbox);
  Task<> erase_ended_before(Time time);
};

}  // namespace airlock::store
