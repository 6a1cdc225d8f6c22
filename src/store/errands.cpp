// Database: what clients have asked for, and what they were answered.
#include "store/columns.h"
#include "store/database.h"

namespace airlock::store {

Task<> Database::put_errand(Errand errand) {
  co_await connections_.run([&](Sql& sql) {
    upsert(sql, "errands",
           {{"tenant", errand.tenant.str()},
            {"id", errand.id.str()},
            {"sandbox", errand.sandbox.str()},
            {"kind", errand.kind},
            {"goal", std::string(name_of(errand.goal))},
            {"created_at", stored(errand.created_at)},
            {"ended_at", errand.ended_at ? stored(*errand.ended_at) : nullptr},
            {"error_code", errand.error_code},
            {"error", errand.error},
            {"keeper", keeper_}});
  });
}

Task<std::optional<Errand>> Database::find_errand(TenantId tenant, OperationId id) {
  std::optional<Errand> found;
  const auto keep = [&](const Row& row) {
    found = Errand{tenant,
                   id,
                   SandboxId::from(row.text("sandbox")),
                   row.text("kind"),
                   state_named(row.text("goal")),
                   time_in(row, "created_at"),
                   row.integer("ended_at") != 0 ? std::optional(time_in(row, "ended_at")) : std::nullopt,
                   row.text("error_code"),
                   row.text("error")};
  };
  co_await connections_.run([&](Sql& sql) {
    sql.query("SELECT * FROM errands WHERE tenant = ? AND id = ?", {tenant.str(), id.str()}, keep);
  });
  co_return found;
}

Task<> Database::put_reply(TenantId tenant, Digest id, std::string sealed) {
  co_await connections_.run([&](Sql& sql) {
    upsert(sql, "replies",
           {{"tenant", tenant.str()}, {"id", id.str()}, {"created_at", stored(now())}, {"sealed", sealed}});
  });
}

Task<std::string> Database::add_reply(TenantId tenant, Digest id, std::string sealed) {
  const auto standing = co_await connections_.select(
      R"(INSERT INTO replies (tenant, id, created_at, sealed) VALUES (?, ?, ?, ?)
         ON CONFLICT (id) DO UPDATE SET sealed = replies.sealed RETURNING sealed)",
      {tenant.str(), id.str(), stored(now()), std::move(sealed)},
      [](const Row& row) { return row.text("sealed"); });
  co_return standing.at(0);
}

Task<std::optional<std::string>> Database::find_reply(TenantId tenant, Digest id) {
  std::optional<std::string> found;
  co_await connections_.run([&](Sql& sql) {
    sql.query("SELECT sealed FROM replies WHERE tenant = ? AND id = ?", {tenant.str(), id.str()},
              [&](const Row& row) { found = row.text("sealed"); });
  });
  co_return found;
}

Task<> Database::erase_reply(Digest id) { co_await change("DELETE FROM replies WHERE id = ?", {id.str()}); }

Task<> Database::erase_errands_and_replies_before(Time time) {
  co_await erase_in_steps("errands", "ended_at < ?", time);
  co_await erase_in_steps("replies", "created_at < ?", time);
}

}  // namespace airlock::store
