// Templates, their builds and their tags.
#pragma once

#include "store/repositories/repository.h"

namespace airlock::store {

// Templates alone, or sandboxes and snapshots too.
enum class DiskReferrers : bool { templates, any };

class TemplateRepository : public Repository {
 public:
  using Repository::Repository;

  Task<TemplateId> find_or_add(TenantId tenant, std::string name);
  Task<std::optional<Template>> find(TenantId tenant, std::string name_or_id);
  // Those that have a tag, in order of their names.
  Task<std::vector<Template>> list_tagged(TenantId tenant, std::string after_name, std::int64_t limit);
  // Finds any tenant's public template, by its id or by its name and its tenant's name.
  Task<std::optional<Template>> find_public(std::string team, std::string name_or_id);
  Task<> set_public(TenantId tenant, TemplateId id, bool is_public);
  Task<> erase(TenantId tenant, TemplateId id);
  // A build that is ready gets its tags in the same transaction.
  Task<> save_build(Build build, std::string log_json = "[]");
  Task<std::optional<Build>> find_build(TenantId tenant, BuildId id);
  // Newest first.
  Task<std::vector<Build>> list_builds(const TemplateId& id);
  // The builds of all the tenant's templates, newest first, from the one that follows `after`.
  Task<std::vector<Build>> list_tenants_builds(const TenantId& tenant,
                                               const std::optional<std::pair<Time, BuildId>>& after,
                                               std::int64_t limit);
  Task<std::optional<BuildId>> find_latest_build(TenantId tenant, std::string template_name);
  // `tag` may also be the id of a build that has a tag.
  Task<std::optional<Build>> find_tagged_build(TenantId tenant, std::string name_or_id, std::string tag);
  Task<std::string> find_build_log(TenantId tenant, BuildId id);
  Task<> put_tags(Build build, std::vector<std::string> tags);
  Task<> erase_tags(TemplateId id, std::vector<std::string> tags);
  // Also erases the templates that then have no build.
  Task<> erase_untagged_builds_before(Time time);
  // The template disks that any tenant's records refer to.
  Task<std::set<Digest>> disks_in_use(DiskReferrers users);

 private:
  Task<std::vector<Template>> select(std::string condition, std::vector<Value> values,
                                     std::int64_t limit = INT64_MAX);
};

}  // namespace airlock::store
