#include "store/repositories/sandbox_repository.h"

#include "store/columns.h"
#include "store/repositories/sandbox_row.h"
#include "store/schema.h"

namespace airlock::store {
namespace {

Error taken_over(const SandboxId& id) {
  return {ErrorCode::conflict, "a later operation has taken over sandbox " + id.str()};
}

// The memory includes a VM for each volume that they mount, and for each of `mounts`.
QuotaUsage usage_of_others(SqlConnection& sql, const TenantId& tenant, const std::string& except,
                           const VolumeMounts& mounts = {}) {
  QuotaUsage usage;
  sql.query(
      R"(SELECT count(*) AS n, sum(CASE WHEN vm IS NULL THEN starting_mib ELSE memory_mib END) AS memory_mib
               FROM sandboxes WHERE tenant = ? AND id != ? AND state IN ('creating', 'running', 'paused', 'suspended')
                                    AND (state != 'creating' OR starting_mib > 0))",
      {tenant.str(), except}, [&](const Row& row) { usage = {row.integer("n"), row.integer("memory_mib")}; });
  sql.query(R"(SELECT count(*) AS n FROM sandboxes WHERE tenant = ? AND id != ? AND created_at > ?
                 AND state IN ('creating', 'running', 'paused', 'suspended', 'deleting', 'deleted', 'failed')
                 AND (state != 'creating' OR starting_mib > 0))",
            {tenant.str(), except, stored(now() - 1min)},
            [&](const Row& row) { usage.creates_in_a_minute = row.integer("n"); });
  std::set<VolumeId> volumes;
  const auto add = [&](const VolumeMounts& more) {
    for (const VolumeMount& mount : more) volumes.insert(mount.id);
  };
  add(mounts);
  sql.query(
      R"(SELECT volumes FROM sandboxes WHERE tenant = ? AND volumes != '[]' AND (vm IS NOT NULL OR starting_mib > 0)
                 AND state IN ('creating', 'running', 'paused', 'suspended'))",
      {tenant.str()}, [&](const Row& row) { add(volume_mounts_in(row, "volumes")); });
  usage.memory_mib += std::ssize(volumes) * kVolumeMemoryMib;
  return usage;
}

// A volume can be deleted between a create's request and its record.
void require_volumes_exist(SqlConnection& sql, const Sandbox& sandbox) {
  for (const VolumeMount& mount : sandbox.volumes) {
    if (ids_from<VolumeId>(sql, "SELECT id FROM volumes WHERE id = ?", {mount.id.str()}).empty())
      throw Error(ErrorCode::invalid_argument, "volume " + in_quotes(mount.name) + " not found");
  }
}

// A new sandbox takes its name when it is about to get a VM, so that only one of two concurrent creates wins.
void require_name_unused(SqlConnection& sql, const Sandbox& sandbox) {
  sql.query(R"(SELECT id FROM sandboxes WHERE tenant = ? AND name = ? AND name != '' AND id != ?
                 AND state IN ('creating', 'running', 'paused', 'suspended')
                 AND (state != 'creating' OR starting_mib > 0) LIMIT 1)",
            {sandbox.tenant.str(), sandbox.name, sandbox.id.str()}, [&](const Row& row) {
              throw Error(
                  ErrorCode::already_exists,
                  fmt::format("the name {} is taken by sandbox {}; choose another, or delete that one",
                              in_quotes(sandbox.name), row.text("id")));
            });
}

}  // namespace

Task<> SandboxRepository::save(Sandbox sandbox, Operation operation) {
  // A power cut would undo an unfinished create anyway. The save at the create's end flushes both.
  const bool deferred = sandbox.state == State::creating && !operation.ended_at;
  if (co_await saves_.commit(statements_to_save(sandbox, operation, owner_, cipher_),
                             deferred ? FlushMode::later : FlushMode::now) == 0)
    throw taken_over(sandbox.id);
}

Task<> SandboxRepository::save_state(Sandbox sandbox, Operation operation) {
  if (co_await saves_.commit(statements_to_save_state(sandbox, operation, owner_), FlushMode::now) == 0)
    throw taken_over(sandbox.id);
}

Task<> SandboxRepository::record_start(Sandbox sandbox, std::function<void(const QuotaUsage&)> check) {
  const bool takes_name = sandbox.state == State::creating && !sandbox.name.empty();
  co_await connections_.run([&](SqlConnection& sql) {
    const auto note = [&] {
      if (takes_name) require_name_unused(sql, sandbox);
      require_volumes_exist(sql, sandbox);
      if (check) check(usage_of_others(sql, sandbox.tenant, sandbox.id.str(), sandbox.volumes));
      if (sql.execute("UPDATE sandboxes SET node = ?, starting_mib = ? WHERE id = ? AND keeper = ?",
                      {sandbox.node.str(), std::int64_t{sandbox.resources.memory_mib}, sandbox.id.str(),
                       owner_}) == 0)
        throw taken_over(sandbox.id);
    };
    sql.transaction(note,
                    check || takes_name || !sandbox.volumes.empty() ? quota_lock_of(sandbox.tenant) : "");
  });
}

Task<> SandboxRepository::require_free_name(Sandbox sandbox) {
  if (!sandbox.name.empty())
    co_await connections_.run([&](SqlConnection& sql) { require_name_unused(sql, sandbox); });
}

Task<QuotaUsage> SandboxRepository::quota_usage(TenantId tenant) {
  co_return co_await connections_.run([&](SqlConnection& sql) { return usage_of_others(sql, tenant, ""); });
}

Task<std::optional<Sandbox>> SandboxRepository::find(TenantId tenant, SandboxId id) {
  auto found = first_of(co_await connections_.select("SELECT * FROM sandboxes WHERE id = ?", {id.str()},
                                                     sandbox_reader(cipher_)));
  if (found && found->tenant != tenant) found.reset();
  co_return found;
}

Task<std::vector<Operation>> SandboxRepository::latest_operations(TenantId tenant, SandboxId sandbox,
                                                                  std::int64_t limit) {
  auto found = co_await connections_.select(
      "SELECT * FROM operations WHERE tenant = ? AND sandbox = ? AND ended_at IS NOT NULL ORDER BY epoch "
      "DESC LIMIT ?",
      {tenant.str(), sandbox.str(), limit}, [](const Row& row) {
        return Operation{OperationId::from(row.text("id")), row.text("kind"),  time_in(row, "started_at"),
                         time_in(row, "ended_at"),          row.text("error"), row.text("cause")};
      });
  std::ranges::reverse(found);
  co_return found;
}

Task<std::vector<Sandbox>> SandboxRepository::unfinished_on(NodeId node) {
  co_return co_await connections_.select(
      "SELECT * FROM sandboxes WHERE node = ? AND state NOT IN ('deleted', 'failed')", {node.str()},
      sandbox_reader(cipher_));
}

Task<std::vector<Sandbox>> SandboxRepository::with_vm_on(NodeId node) {
  co_return co_await connections_.select("SELECT * FROM sandboxes WHERE node = ? AND vm IS NOT NULL",
                                         {node.str()}, sandbox_reader(cipher_));
}

Task<std::set<SandboxId>> SandboxRepository::expected_on(NodeId node, std::set<SandboxId> candidates) {
  co_return co_await connections_.run([&](SqlConnection& sql) {
    return ids_from<SandboxId>(sql, "SELECT id FROM sandboxes WHERE " + sql.among("id") + R"( AND node = ? AND
        (vm IS NOT NULL OR EXISTS (SELECT 1 FROM operations WHERE sandbox = sandboxes.id AND ended_at IS NULL)))",
                               {stored_list(candidates), node.str()});
  });
}

Task<> SandboxRepository::erase(SandboxId id) {
  co_await change("DELETE FROM sandboxes WHERE id = ? AND keeper = ?", {id.str(), owner_});
}

Task<bool> SandboxRepository::delete_failed(TenantId tenant, SandboxId id, Operation operation) {
  const std::array<Statement, 2> statements{
      {{R"(INSERT INTO operations (tenant, id, sandbox, epoch, kind, started_at, ended_at, error, event)
           SELECT tenant, ?1, id, epoch + 1, ?2, ?3, ?3, '', ?4 FROM sandboxes
           WHERE id = ?5 AND tenant = ?6 AND state = 'failed' ON CONFLICT DO NOTHING)",
        {operation.id.str(), operation.kind, stored(operation.started_at), operation.event, id.str(),
         tenant.str()}},
       {"UPDATE sandboxes SET state = 'deleted', epoch = epoch + 1, updated_at = ? WHERE id = ? AND tenant = "
        "? AND state = 'failed'",
        {stored(now()), id.str(), tenant.str()}}}};
  co_return co_await connections_.run(
      [&](SqlConnection& sql) { return sql.together(statements, FlushMode::now).at(1) > 0; });
}

Task<> SandboxRepository::erase_ended_before(Time time) {
  return erase_in_steps("sandboxes", "state IN ('deleted', 'failed') AND updated_at < ?", time);
}

}  // namespace airlock::store
