#include "store/repositories/sandbox_row.h"

#include "store/columns.h"
#include "store/repositories/event_repository.h"

namespace airlock::store {
namespace {

namespace json = boost::json;

Value stored_rules(const LifecycleRules& rules) {
  return serialize(json::object{{"lifetime", rules.lifetime.count()},
                                {"on_deadline", static_cast<int>(rules.on_deadline)},
                                {"wake_on_traffic", rules.wake_on_traffic},
                                {"pause_after", rules.pause_after.count()},
                                {"suspend_after", rules.suspend_after.count()},
                                {"remove_after", rules.remove_after.count()},
                                {"retention", rules.retention.count()},
                                {"snapshot_every", rules.snapshot_every.count()},
                                {"snapshots_kept", rules.snapshots_kept}});
}

LifecycleRules rules_from(const json::value& value) {
  const auto seconds = [&](const char* name) { return LifecycleRules::Seconds(value.at(name).as_int64()); };
  return {.lifetime = seconds("lifetime"),
          .on_deadline = static_cast<OnDeadline>(value.at("on_deadline").as_int64()),
          .wake_on_traffic = value.at("wake_on_traffic").as_bool(),
          .pause_after = seconds("pause_after"),
          .suspend_after = seconds("suspend_after"),
          .remove_after = seconds("remove_after"),
          .retention = seconds("retention"),
          .snapshot_every = seconds("snapshot_every"),
          .snapshots_kept = value.at("snapshots_kept").as_int64()};
}

Value stored_ingress(const Ingress& ingress) {
  return serialize(json::object{{"is_public", ingress.is_public},
                                {"loopback_too", ingress.loopback_too},
                                {"masked_host", ingress.masked_host},
                                {"tls_ports", json::value_from(ingress.tls_ports)}});
}

Ingress ingress_from(const json::value& value) {
  return {.is_public = value.at("is_public").as_bool(),
          .loopback_too = value.at("loopback_too").as_bool(),
          .masked_host = std::string(value.at("masked_host").as_string()),
          .tls_ports = json::value_to<std::set<std::uint16_t>>(value.at("tls_ports"))};
}

Sandbox sandbox_from(const Row& row, const ColumnCipher& cipher, TokenSeed seed) {
  return {.tenant = TenantId::from(row.text("tenant")),
          .id = SandboxId::from(row.text("id")),
          .node = NodeId::from(row.text("node")),
          .template_id = TemplateId::from(row.text("template_id")),
          .template_name = row.text("template_name"),
          .disk = Digest::from(row.text("disk")),
          .profile = profile_from(boost::json::parse(row.text("profile"))),
          .isolation = row.text("isolation"),
          .resources = resources_in(row),
          .metadata = variables_in(row, "metadata"),
          .env = cipher.decode_env(row.text("env"), row.text("id")),
          .token_seed =
              seed == TokenSeed::omitted ? "" : cipher.decode_seed(row.text("token_seed"), row.text("id")),
          .started_at = time_in(row, "started_at"),
          .expires_at = time_in(row, "expires_at"),
          .state = state_named(row.text("state")),
          .failure = row.text("failure"),
          .epoch = row.integer("epoch"),
          .sealed_policy = row.text("sealed_policy"),
          .rules = rules_from(json::parse(row.text("rules"))),
          .ingress = ingress_from(json::parse(row.text("ingress"))),
          .vm = VmId::parse(row.text("vm")),
          .snapshot = SnapshotId::parse(row.text("snapshot")),
          .has_memory = row.integer("has_memory") != 0,
          .used_at = time_in(row, "used_at"),
          .stopped_at = time_in(row, "stopped_at"),
          .resume_ttl = std::chrono::seconds(row.integer("owed_seconds")),
          .name = row.text("name"),
          .non_string_metadata = json::value_to<std::set<std::string>>(json::parse(row.text("unquoted"))),
          .created_by = KeyId::parse(row.text("created_by")),
          .created_at = time_in(row, "created_at"),
          .updated_at = time_in(row, "updated_at"),
          .region = row.text("region"),
          .fallback = SnapshotId::parse(row.text("fallback")),
          .starting_mib = row.integer("starting_mib"),
          .crashed = row.integer("crashed") != 0,
          .volumes = volume_mounts_in(row, "volumes"),
          .runs_detached = row.integer("runs_detached") != 0,
          .forked_from = SandboxId::parse(row.text("forked_from")),
          .from_snapshot = SnapshotId::parse(row.text("from_snapshot"))};
}

Statement statement_to_save(const Operation& operation, const Sandbox& s, const std::string& owner) {
  return {
      R"(INSERT INTO operations (tenant, id, sandbox, epoch, kind, started_at, ended_at, error, cause, event)
         SELECT tenant, ?, id, epoch, ?, ?, CAST(? AS BIGINT), ?, ?, nullif(?, '')
         FROM sandboxes WHERE id = ? AND epoch = ? AND keeper = ? AND tenant = ?
         ON CONFLICT (id) DO UPDATE SET ended_at = excluded.ended_at, error = excluded.error, cause = excluded.cause,
                                        event = excluded.event)",
      {operation.id.str(), operation.kind, stored(operation.started_at),
       operation.ended_at ? stored(*operation.ended_at) : nullptr, operation.error, operation.cause,
       operation.event, s.id.str(), s.epoch, owner, s.tenant.str()}};
}

}  // namespace

std::function<Sandbox(const Row&)> sandbox_reader(const ColumnCipher& cipher, TokenSeed seed) {
  return [&cipher, seed](const Row& row) { return sandbox_from(row, cipher, seed); };
}

std::vector<Statement> statements_to_save(const Sandbox& sandbox, const Operation& operation,
                                          const std::string& owner, const ColumnCipher& cipher) {
  const Sandbox& s = sandbox;
  std::vector<Statement> statements;
  statements.push_back(upsert_statement("sandboxes",
                                        {{"tenant", s.tenant.str()},
                                         {"id", s.id.str()},
                                         {"node", s.node.str()},
                                         {"template_id", s.template_id.str()},
                                         {"template_name", s.template_name},
                                         {"disk", s.disk.str()},
                                         {"profile", serialize(to_json(s.profile))},
                                         {"isolation", s.isolation},
                                         {"cpus", s.resources.cpus},
                                         {"memory_mib", s.resources.memory_mib},
                                         {"disk_mib", s.resources.disk_mib},
                                         {"metadata", stored(s.metadata)},
                                         {"env", cipher.encode_env(s.env, s.id.str())},
                                         {"token_seed", cipher.encode_seed(s.token_seed, s.id.str())},
                                         {"started_at", stored(s.started_at)},
                                         {"expires_at", stored(s.expires_at)},
                                         {"state", std::string(name_of(s.state))},
                                         {"failure", s.failure},
                                         {"epoch", s.epoch},
                                         {"sealed_policy", s.sealed_policy},
                                         {"rules", stored_rules(s.rules)},
                                         {"ingress", stored_ingress(s.ingress)},
                                         {"vm", stored(s.vm)},
                                         {"snapshot", stored(s.snapshot)},
                                         {"has_memory", stored(s.has_memory)},
                                         {"used_at", stored(s.used_at)},
                                         {"stopped_at", stored(s.stopped_at)},
                                         {"owed_seconds", s.resume_ttl.count()},
                                         {"name", s.name},
                                         {"unquoted", serialize(json::value_from(s.non_string_metadata))},
                                         {"created_by", stored(s.created_by)},
                                         {"created_at", stored(s.created_at)},
                                         {"updated_at", stored(now())},
                                         {"region", s.region},
                                         {"fallback", stored(s.fallback)},
                                         {"starting_mib", s.starting_mib},
                                         {"crashed", stored(s.crashed)},
                                         {"volumes", stored(s.volumes)},
                                         {"runs_detached", stored(s.runs_detached)},
                                         {"forked_from", stored(s.forked_from)},
                                         {"from_snapshot", stored(s.from_snapshot)},
                                         {"keeper", owner}},
                                        "excluded.epoch >= sandboxes.epoch AND excluded.tenant = "
                                        "sandboxes.tenant AND excluded.keeper = sandboxes.keeper"));
  if (!operation.ended_at && s.state != State::creating) {
    statements.push_back(
        {"UPDATE operations SET ended_at = ?, error = 'interrupted' WHERE sandbox = ? AND epoch < ? AND "
         "ended_at IS NULL",
         {stored(now()), s.id.str(), s.epoch}});
  }
  statements.push_back(statement_to_save(operation, s, owner));
  if (operation.notification)
    std::ranges::move(statements_to_add_event(s, *operation.notification, owner),
                      std::back_inserter(statements));
  return statements;
}

std::vector<Statement> statements_to_save_state(const Sandbox& sandbox, const Operation& operation,
                                                const std::string& owner) {
  return {{"UPDATE sandboxes SET state = ?, starting_mib = ?, updated_at = ? WHERE id = ? AND epoch = ? AND "
           "keeper = ?",
           {std::string(name_of(sandbox.state)), sandbox.starting_mib, stored(now()), sandbox.id.str(),
            sandbox.epoch, owner}},
          statement_to_save(operation, sandbox, owner)};
}

}  // namespace airlock::store
