#include "store/repositories/async_operation_repository.h"

#include "store/columns.h"

namespace airlock::store {

Task<> AsyncOperationRepository::put(AsyncOperation operation) {
  co_await connections_.run([&](SqlConnection& sql) {
    upsert(sql, "errands",
           {{"tenant", operation.tenant.str()},
            {"id", operation.id.str()},
            {"sandbox", operation.sandbox.str()},
            {"kind", operation.kind},
            {"goal", std::string(name_of(operation.goal))},
            {"created_at", stored(operation.created_at)},
            {"ended_at", operation.ended_at ? stored(*operation.ended_at) : nullptr},
            {"error_code", operation.error_code},
            {"error", operation.error},
            {"pull", stored(operation.pull)},
            {"keeper", owner_}});
  });
}

Task<std::optional<AsyncOperation>> AsyncOperationRepository::find(TenantId tenant, OperationId id) {
  std::optional<AsyncOperation> found;
  const auto keep = [&](const Row& row) {
    found =
        AsyncOperation{tenant,
                       id,
                       SandboxId::from(row.text("sandbox")),
                       row.text("kind"),
                       state_named(row.text("goal")),
                       time_in(row, "created_at"),
                       row.integer("ended_at") != 0 ? std::optional(time_in(row, "ended_at")) : std::nullopt,
                       row.text("error_code"),
                       row.text("error"),
                       BuildId::parse(row.text("pull"))};
  };
  co_await connections_.run([&](SqlConnection& sql) {
    sql.query("SELECT * FROM errands WHERE tenant = ? AND id = ?", {tenant.str(), id.str()}, keep);
  });
  co_return found;
}

Task<bool> AsyncOperationRepository::is_waiting_for_image(TenantId tenant, SandboxId sandbox) {
  const auto found = co_await connections_.select(
      "SELECT id FROM errands WHERE ended_at IS NULL AND pull IS NOT NULL AND tenant = ? AND sandbox = ?",
      {tenant.str(), sandbox.str()}, [](const Row& row) { return row.text("id"); });
  co_return !found.empty();
}

Task<> AsyncOperationRepository::erase_ended_before(Time time) {
  return erase_in_steps("errands", "ended_at < ?", time);
}

}  // namespace airlock::store
