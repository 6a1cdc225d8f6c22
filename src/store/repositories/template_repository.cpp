#include "store/repositories/template_repository.h"

#include "store/columns.h"

namespace airlock::store {
namespace {

namespace json = boost::json;

constexpr std::array<std::string_view, 4> kStatusNames = {"waiting", "building", "ready", "error"};

constexpr const char* kSelectBuilds = R"(
  SELECT builds.tenant, builds.id, template_id, tags, status, cpus, memory_mib, disk_mib, disk, profile, failure,
         failed_step, builds.created_at, ended_at, max_cpus, max_memory_mib, name
  FROM templates JOIN builds ON template_id = templates.id WHERE )";

// Written so that each alternative uses an index of its own. Otherwise a lookup reads all of the tenant's
// templates.
constexpr const char* kHasNameOrId =
    "((templates.tenant = ?1 AND name = ?2) OR (templates.id = ?2 AND templates.tenant || '' = ?1))";

Build build_from(const Row& row) {
  return {.tenant = TenantId::from(row.text("tenant")),
          .id = BuildId::from(row.text("id")),
          .template_id = TemplateId::from(row.text("template_id")),
          .name = row.text("name"),
          .tags = json::value_to<std::vector<std::string>>(json::parse(row.text("tags"))),
          .status = static_cast<BuildStatus>(std::ranges::find(kStatusNames, row.text("status")) -
                                             kStatusNames.begin()),
          .resources = resources_in(row),
          .disk = Digest::parse(row.text("disk")),
          .profile = profile_from(json::parse(row.text("profile"))),
          .failure = row.text("failure"),
          .failed_step = row.text("failed_step"),
          .created_at = time_in(row, "created_at"),
          .ended_at = row.integer("ended_at") == 0 ? std::nullopt : std::optional(time_in(row, "ended_at")),
          .max_cpus = static_cast<std::uint32_t>(row.integer("max_cpus")),
          .max_memory_mib = static_cast<std::uint32_t>(row.integer("max_memory_mib"))};
}

void point_tag(SqlConnection& sql, const Build& build, const std::string& tag) {
  sql.execute(
      R"(INSERT INTO tags (tenant, template_id, tag, build, created_at) VALUES (?, ?, ?, ?, ?)
         ON CONFLICT (template_id, tag) DO UPDATE SET build = excluded.build, created_at = excluded.created_at)",
      {build.tenant.str(), build.template_id.str(), tag, build.id.str(), stored(now())});
}

}  // namespace

std::string_view name_of(BuildStatus status) { return kStatusNames.at(static_cast<size_t>(status)); }

Task<TemplateId> TemplateRepository::find_or_add(TenantId tenant, std::string name) {
  co_await change(
      "INSERT INTO templates (tenant, id, name, created_at) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
      {tenant.str(), random_id_text(), name, stored(now())});
  const auto found = co_await find(tenant, name);
  if (!found) throw Error(ErrorCode::conflict, "the template " + in_quotes(name) + " has just been deleted");
  co_return found->id;
}

Task<std::optional<Template>> TemplateRepository::find(TenantId tenant, std::string name_or_id) {
  co_return first_of(co_await select(kHasNameOrId, {tenant.str(), name_or_id}));
}

Task<std::vector<Template>> TemplateRepository::list_tagged(TenantId tenant, std::string after_name,
                                                            std::int64_t limit) {
  co_return co_await select(
      "tenant = ?1 AND name > ?2 AND EXISTS (SELECT 1 FROM tags WHERE template_id = templates.id)",
      {tenant.str(), std::move(after_name)}, limit);
}

Task<std::optional<Template>> TemplateRepository::find_public(std::string team, std::string name_or_id) {
  co_return first_of(co_await select(
      "is_public = 1 AND (id = ?2 OR (tenant = (SELECT id FROM tenants WHERE name = ?1) AND name = ?2))",
      {team, name_or_id}));
}

Task<> TemplateRepository::set_public(TenantId tenant, TemplateId id, bool is_public) {
  co_await change("UPDATE templates SET is_public = ? WHERE tenant = ? AND id = ?",
                  {stored(is_public), tenant.str(), id.str()});
}

Task<> TemplateRepository::erase(TenantId tenant, TemplateId id) {
  co_await change("DELETE FROM templates WHERE tenant = ? AND id = ?", {tenant.str(), id.str()});
}

Task<> TemplateRepository::save_build(Build build, std::string log_json) {
  co_await connections_.run([&](SqlConnection& sql) {
    sql.transaction([&] {
      bool exists = false;
      sql.query("SELECT 1 FROM templates WHERE id = ?", {build.template_id.str()},
                [&](const Row&) { exists = true; });
      if (!exists)
        throw Error(ErrorCode::not_found, "the template " + in_quotes(build.name) + " has been deleted");
      upsert(sql, "builds",
             {{"tenant", build.tenant.str()},
              {"id", build.id.str()},
              {"template_id", build.template_id.str()},
              {"tags", serialize(json::value_from(build.tags))},
              {"status", std::string(name_of(build.status))},
              {"cpus", build.resources.cpus},
              {"memory_mib", build.resources.memory_mib},
              {"disk_mib", build.resources.disk_mib},
              {"disk", stored(build.disk)},
              {"profile", serialize(to_json(build.profile))},
              {"failure", build.failure},
              {"failed_step", build.failed_step},
              {"created_at", stored(build.created_at)},
              {"ended_at", build.status >= BuildStatus::ready ? stored(now()) : nullptr},
              {"max_cpus", build.max_cpus},
              {"max_memory_mib", build.max_memory_mib},
              {"log", log_json},
              {"keeper", owner_}});
      if (build.status != BuildStatus::ready) return;
      for (const std::string& tag : build.tags) point_tag(sql, build, tag);
    });
  });
}

Task<std::optional<Build>> TemplateRepository::find_build(TenantId tenant, BuildId id) {
  co_return first_of(
      co_await connections_.select(kSelectBuilds + std::string("builds.tenant = ? AND builds.id = ?"),
                                   {tenant.str(), id.str()}, build_from));
}

Task<std::vector<Build>> TemplateRepository::list_builds(const TemplateId& id) {
  return connections_.select(
      kSelectBuilds + std::string("template_id = ? ORDER BY builds.created_at DESC, builds.id DESC"),
      {id.str()}, build_from);
}

Task<std::vector<Build>> TemplateRepository::list_tenants_builds(
    const TenantId& tenant, const std::optional<std::pair<Time, BuildId>>& after, std::int64_t limit) {
  return connections_.select(
      kSelectBuilds + std::string(R"(builds.tenant = ? AND (builds.created_at, builds.id) < (?, ?)
                                     ORDER BY builds.created_at DESC, builds.id DESC LIMIT ?)"),
      {tenant.str(), stored(after ? after->first : Time::max()), after ? after->second.str() : "", limit},
      build_from);
}

Task<std::optional<BuildId>> TemplateRepository::find_latest_build(TenantId tenant,
                                                                   std::string template_name) {
  co_return first_of(co_await connections_.select(
      kSelectBuilds +
          std::string("templates.tenant = ? AND name = ? ORDER BY builds.created_at DESC LIMIT 1"),
      {tenant.str(), std::move(template_name)},
      [](const Row& row) { return BuildId::from(row.text("id")); }));
}

Task<std::optional<Build>> TemplateRepository::find_tagged_build(TenantId tenant, std::string name_or_id,
                                                                 std::string tag) {
  co_return first_of(co_await connections_.select(
      kSelectBuilds + std::string(kHasNameOrId) + (R"(
          AND EXISTS (SELECT 1 FROM tags WHERE build = builds.id AND (tag = ?3 OR build = ?4)))"),
      {tenant.str(), std::move(name_or_id), tag, uuid_digits_of(tag)}, build_from));
}

Task<std::string> TemplateRepository::find_build_log(TenantId tenant, BuildId id) {
  co_return co_await connections_.run([&](SqlConnection& sql) {
    std::string log = "[]";
    sql.query("SELECT log FROM builds WHERE tenant = ? AND id = ?", {tenant.str(), id.str()},
              [&](const Row& row) { log = row.text("log"); });
    return log;
  });
}

Task<> TemplateRepository::put_tags(Build build, std::vector<std::string> tags) {
  co_await connections_.run([&](SqlConnection& sql) {
    sql.transaction([&] {
      for (const std::string& tag : tags) point_tag(sql, build, tag);
    });
  });
}

Task<> TemplateRepository::erase_tags(TemplateId id, std::vector<std::string> tags) {
  co_await connections_.run([&](SqlConnection& sql) {
    sql.execute("DELETE FROM tags WHERE template_id = ? AND " + sql.among("tag"),
                {id.str(), serialize(json::value_from(tags))});
  });
}

Task<> TemplateRepository::erase_untagged_builds_before(Time time) {
  co_await change(
      "DELETE FROM builds WHERE created_at < ? AND status != 'building' AND id NOT IN (SELECT build FROM "
      "tags)",
      {stored(time)});
  co_await change("DELETE FROM templates WHERE created_at < ? AND id NOT IN (SELECT template_id FROM builds)",
                  {stored(time)});
}

Task<std::set<Digest>> TemplateRepository::disks_in_use(DiskReferrers users) {
  std::string text = "SELECT disk FROM builds WHERE id IN (SELECT build FROM tags)";
  if (users == DiskReferrers::any)
    text +=
        " UNION SELECT disk FROM snapshots UNION SELECT disk FROM sandboxes WHERE state NOT IN ('deleted', "
        "'failed')";
  co_return co_await connections_.run([&](SqlConnection& sql) {
    std::set<Digest> disks;
    sql.query(text, {}, [&](const Row& row) { disks.insert(Digest::from(row.text("disk"))); });
    return disks;
  });
}

Task<std::vector<Template>> TemplateRepository::select(std::string condition, std::vector<Value> values,
                                                       std::int64_t limit) {
  values.emplace_back(limit);
  co_return co_await connections_.run([&](SqlConnection& sql) {
    std::vector<Template> found;
    sql.query(R"(SELECT *, (SELECT name FROM tenants WHERE id = tenant) AS team,
                       (SELECT count(*) FROM builds WHERE template_id = templates.id) AS builds
                     FROM templates WHERE )" +
                  condition + " ORDER BY name LIMIT ?" + std::to_string(values.size()),
              values, [&](const Row& row) {
                found.push_back({TenantId::from(row.text("tenant")), TemplateId::from(row.text("id")),
                                 row.text("name"), row.text("team"), time_in(row, "created_at"),
                                 row.integer("builds"), row.integer("is_public") != 0});
              });
    for (Template& each : found) {
      sql.query("SELECT * FROM tags WHERE template_id = ? ORDER BY tag", {each.id.str()},
                [&](const Row& row) {
                  each.tags.push_back(
                      {row.text("tag"), BuildId::from(row.text("build")), time_in(row, "created_at")});
                });
    }
    return found;
  });
}

}  // namespace airlock::store
