// Translates the body of a create into a control::CreateRequest.
#include "api/v1/handlers.h"
#include "api/v1/sandboxes.h"

namespace airlock::api::v1 {
namespace {

json::array rules_of(const JsonFields& egress, std::string_view list) {
  json::array rules;
  for (const JsonFields& selector : egress.objects(list)) {
    const auto kinds = selector.names();
    if (kinds.size() != 1)
      egress.refuse(list, "takes objects with one of ip, cidr, domain and wildcard_domain");
    std::string host = selector.required_text(kinds[0]);
    if (kinds[0] == "wildcard_domain" && !host.starts_with('*')) host.insert(0, "*.");
    rules.push_back(json::object{{"host", host}});
  }
  return rules;
}

json::object policy_in(const JsonFields& body) {
  if (body.find("network_policy") == nullptr) return body.object("policy").whole();
  if (body.find("policy") != nullptr) body.refuse("network_policy", "cannot be given beside 'policy'");
  choice_in(body.object("network_policy"), "version", {"v1"});
  const JsonFields egress = body.object("network_policy").object("egress");
  return {{"default", choice_in(egress, "default_action", {"deny", "allow"}) == 0 ? "deny" : "allow"},
          {"allow", rules_of(egress, "allow")},
          {"deny", rules_of(egress, "deny")}};
}

void read_idle_rules(const JsonFields& lifecycle, store::LifecycleRules& rules) {
  for (const std::string& cause : lifecycle.object("wake").texts("on")) {
    if (cause != "access" && cause != "command") lifecycle.refuse("wake.on", "takes access and command");
    rules.wake_on_traffic = true;
  }
  const JsonFields sets = lifecycle.object("condition_sets");
  for (const std::string& name : sets.names()) {
    choice_in(sets.object(name), "kind", {"inactivity"});
    choice_in(sets.object(name), "activity_source", {"access", "command"});
  }
  for (const JsonFields& stage : lifecycle.objects("stages")) {
    std::ignore = stage.required_text("at") + stage.required_text("action");
    const std::array times = {&rules.pause_after, &rules.suspend_after, &rules.remove_after};
    std::chrono::seconds& after = *times.at(choice_in(stage, "action", {"pause", "suspend", "delete"}));
    after = after > 0s ? std::min(after, seconds_in(stage, "at")) : seconds_in(stage, "at");
  }
}

store::LifecycleRules rules_in(const JsonFields& body) {
  const JsonFields rolling = body.object("rolling_snapshots");
  store::LifecycleRules rules{.lifetime = seconds_in(body, "timeout"),
                              .on_deadline = static_cast<store::OnDeadline>(
                                  choice_in(body, "on_timeout", {"delete", "pause", "suspend"})),
                              .retention = seconds_in(body, "retention"),
                              .snapshot_every = seconds_in(rolling, "every"),
                              .snapshots_kept = rolling.integer("keep").value_or(0)};
  if (rules.lifetime == 0s) rules.lifetime = store::kEndless;
  if (body.find("rolling_snapshots") != nullptr &&
      (rules.snapshot_every == 0s || rules.snapshots_kept < 1 || rules.snapshots_kept > 100))
    body.refuse("rolling_snapshots", "needs 'every', and a 'keep' from 1 to 100");
  if (body.find("auto_lifecycle") == nullptr) rules.suspend_after = 6h;
  read_idle_rules(body.object("auto_lifecycle"), rules);
  return rules;
}

void read_labels(const JsonFields& body, control::CreateRequest& request) {
  request.name = body.text("name").value_or("");
  if (request.name.size() > 256) body.refuse("name", "is over 256 bytes");
  const JsonFields metadata = body.object("metadata");
  if (serialize(metadata.whole()).size() > size_t{128} * 1024) body.refuse("metadata", "is over 128 KiB");
  for (const auto& field : metadata.whole()) {
    const json::value& value = field.value();
    if (!value.is_string() && !value.is_int64() && !value.is_bool())
      metadata.refuse(field.key(), "must be a string, a whole number or a boolean");
    request.metadata[field.key()] = value.is_string() ? std::string(value.get_string()) : serialize(value);
    if (!value.is_string()) request.non_string_metadata.emplace(field.key());
  }
}

Task<std::string> tag_with_digest(Call& call, std::string name, std::string digest) {
  const store::Template entry = co_await call.control.templates.get(call.tenant(), name);
  for (const store::Tag& tag : entry.tags) {
    const auto disk = (co_await call.control.templates.require(call.tenant(), name + ":" + tag.tag)).disk;
    if (disk && digest.size() >= 19 && ("sha256:" + disk->str()).starts_with(digest)) co_return tag.tag;
  }
  throw Error(ErrorCode::not_found,
              fmt::format("template {} has no version {}", in_quotes(name), in_quotes(digest)));
}

Task<control::PendingCreate> prepare_create(Call& call) {
  const JsonFields& body = call.body;
  choice_in(body, "runtime", {"firecracker", "fc"});
  const JsonFields size = body.object("resources");
  control::CreateRequest request{.contents = contents_in(body),
                                 .rules = rules_in(body),
                                 .ingress = {.is_public = body.flag("public_ports").value_or(false)},
                                 .cpus = size.count("vcpu"),
                                 .memory_mib = size.count("memory_mib"),
                                 .disk_mib = size.count("disk_mib"),
                                 .env = body.variables("env"),
                                 .policy = policy_in(body),
                                 .region = body.text("region").value_or("")};
  read_labels(body, request);
  for (const JsonFields& mount : body.objects("volumes")) {
    request.volumes.push_back(
        {mount.required_text("name"), mount.required_text("path"), mount.flag("read_only").value_or(false)});
  }
  const auto image = body.text("image");
  if (image && body.text("template")) body.refuse("image", "cannot be given beside 'template'");
  const auto login =
      body.find("login") != nullptr ? std::optional(login_in(body.object("login"))) : std::nullopt;
  const std::string origin = image ? std::string(control::kImagePrefix) + *image
                                   : body.text("template").value_or(control::kBaseTemplate);
  try {
    request.from_template = co_await resolve_template_reference(call, origin);
    co_await call.while_client_waits(
        call.control.on_demand.ensure_built_in(call.tenant(), request.from_template));
    co_return co_await call.control.on_demand.prepare(call.key(), std::move(request), login);
  } catch (const Error& error) {
    // The missing thing is named in the body, not in the path, so this is not a 404.
    throw Error(error.code() == ErrorCode::not_found ? ErrorCode::invalid_argument : error.code(),
                error.what());
  }
}

}  // namespace

Task<std::string> resolve_template_reference(Call& call, std::string text) {
  control::Snapshots& snapshots = call.control.snapshots;
  if (const auto id = parse_public_id<SnapshotId>(text)) {
    const auto found = co_await snapshots.list(call.tenant(), {.id = id});
    if (!found.empty()) co_return control::reference_to(found.front());
  }
  const auto [named, digest] = split_once(text, '@');
  auto name = TemplateName::parse(named);
  if (!name) co_return text;
  // In SPACE, "seed" is the default template and "latest" the default tag. The tenant's own templates with
  // those names take precedence.
  const bool is_space_alias = name->name == "seed" || name->tag == "latest";
  if (is_space_alias && !co_await call.control.templates.resolve_own_or_public(call.tenant(), *name) &&
      !co_await snapshots.find(call.tenant(), *name)) {
    if (name->tag == "latest") name->tag.reset();
    if (name->name == "seed" && !co_await call.control.templates.resolve(call.tenant(), *name))
      name->name = control::kBaseTemplate;
  }
  if (!digest.empty()) name->tag = co_await tag_with_digest(call, name->name, std::string(digest));
  co_return (name->team.empty() ? "" : name->team + "/") + name->name +
      (name->tag ? ":" + name->tag_or_default() : "");
}

Task<json::value> create_sandbox(Call& call) {
  const control::PendingCreate pending = co_await prepare_create(call);
  call.set_subject(pending.id);
  const auto create = [&factory = call.control.factory, pending]() -> Task<> {
    co_await pending.wait_for_pull();
    co_await factory.create(co_await pending.plan());
  };
  co_return co_await run_operation(call, pending.id, control::kCreate, create, pending.pull);
}

}  // namespace airlock::api::v1
