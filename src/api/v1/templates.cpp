// The catalogue of templates.
#include "api/v1/handlers.h"
#include "api/v1/paging.h"
#include "api/v1/sandboxes.h"

namespace airlock::api::v1 {
namespace {

json::object describe_template(const store::Template& entry, store::Build build) {
  json::array tags;
  for (const store::Tag& tag : entry.tags) tags.emplace_back(tag.tag);
  return {{"name", entry.name},
          {"tags", std::move(tags)},
          {"digest", "sha256:" + async::take_result(build.disk).str()},
          {"resources", describe(build.resources)},
          {"image_config",
           build.profile.image_config.empty() ? json::value() : json::parse(build.profile.image_config)},
          {"public", entry.is_public},
          {"created_at", format_rfc3339(entry.created_at)},
          {"updated_at", format_rfc3339(build.created_at)}};
}

}  // namespace

Task<json::value> list_templates(Call& call) {
  Pager pager(call);
  std::string after = pager.after();
  // One that is deleted meanwhile is replaced from a further query, so that the page does not seem to be the
  // last.
  for (std::int64_t left = pager.rows_to_fetch(); left > 0;) {
    const std::vector<store::Template> entries =
        co_await call.control.templates.list(call.tenant(), after, left);
    const bool is_last = std::ssize(entries) < left;
    for (const store::Template& entry : entries) {
      after = entry.name;
      std::optional<store::Build> build;
      const auto error =
          co_await async::attempt(async::store_result(call.control.templates.default_build(entry), build));
      if (error && error->code() != ErrorCode::not_found) error->rethrow();
      if (!build) continue;
      pager.add(entry.name, describe_template(entry, *build));
      --left;
    }
    if (is_last) break;
  }
  co_return pager.page();
}

Task<json::value> get_template(Call& call) {
  const std::string& name = call.captures.at(0);
  const store::Template entry = co_await call.control.templates.get(call.tenant(), name);
  const bool tagged = name.find(':') != std::string::npos;
  co_return describe_template(entry, co_await (tagged ? call.control.templates.require(call.tenant(), name)
                                                      : call.control.templates.default_build(entry)));
}

Task<json::value> update_template(Call& call) {
  const auto is_public = call.body.flag("public");
  if (call.body.find("tags") != nullptr)
    co_await call.control.templates.assign_tags(call.tenant(), call.captures.at(0), call.body.texts("tags"));
  if (is_public) co_await call.control.templates.set_public(call.tenant(), call.captures.at(0), *is_public);
  co_return co_await get_template(call);
}

Task<json::value> delete_template(Call& call) {
  const std::string& text = call.captures.at(0);
  const auto name = TemplateName::require(text);
  if (name.tag) {
    co_await call.control.templates.remove_tags(call.tenant(), text, {name.tag_or_default()});
  } else {
    co_await call.control.templates.remove_template(call.tenant(), text);
  }
  co_return done();
}

}  // namespace airlock::api::v1
