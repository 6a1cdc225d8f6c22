#include "control/templates/builds.h"

#include "base/files.h"
#include "base/scope_guard.h"
#include "build/builder.h"
#include "build/builtin_templates.h"
#include "control/sandbox/limits.h"
#include "crypto/base64.h"
#include "oci/image_config.h"
#include "oci/image_reference.h"
#include "policy/document.h"
#include "store/columns.h"

namespace airlock::control {

using store::Build;
using store::BuildStatus;

namespace {

constexpr size_t kMaxSteps = 1000;
constexpr const char* kTicketContext = "an upload's address";

// A template's start policy is stored in clear, and is included in an export. A build's secrets are removed
// from it.
void refuse_policy_keys(const json::object& policy, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    const json::value* value = policy.if_contains(key);
    if (value != nullptr && !value->is_null() && *value != json::array())
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("policy: {}: a template's policy cannot have this", key));
  }
  if (policy::parse_policy(policy).asks)
    throw Error(ErrorCode::invalid_argument, "policy: default: a template's policy cannot ask");
}

Task<std::string_view> counted_piece(const http::BodySource& body, Quotas::UploadReservation& reservation) {
  const std::string_view piece = co_await body();
  reservation.add(piece.size());
  co_return piece;
}

std::string explain(const Error& error, const build::Log& log) {
  std::string text = log.label().empty() ? error.what() : fmt::format("{}: {}", log.label(), error.what());
  for (const std::string& line : log.tail()) text += "\n" + line;
  return text;
}

}  // namespace

Task<> Builds::keep_erasing_old_builds() {
  for (;;) {
    if (const auto error =
            co_await async::attempt(database_.templates.erase_untagged_builds_before(now() - 24h)))
      spdlog::warn("cannot erase old builds: {}", error->what());
    co_await async::sleep(10min);
  }
}

Task<Build> Builds::register_build(TenantId tenant, BuildRequest request) {
  const TemplateName name = TemplateName::require(request.name);
  // The last two names would collide with routes.
  if (name.name == kBaseTemplate || name.name == "tags" || name.name == "aliases")
    throw Error(ErrorCode::invalid_argument,
                "the name " + in_quotes(name.name) + " is Airlock's own; choose another");
  if (!(co_await snapshots_.list(tenant, {.name = name.name, .limit = 1})).empty())
    throw Error(ErrorCode::already_exists,
                in_quotes(name.name) + " is the name of a snapshot; choose another");
  if (name.tag) request.tags.insert(request.tags.begin(), *name.tag);
  if (request.tags.empty()) request.tags = {kDefaultTag};
  std::ranges::transform(request.tags, request.tags.begin(), require_tag);
  require_valid(templates_.with_defaults(request.resources));
  co_await services_.quotas.require_storage(tenant);
  require_within_maximum(templates_.with_defaults(request.resources), request.max_cpus,
                         request.max_memory_mib);
  const Build build{.tenant = tenant,
                    .id = BuildId::random_uuid(),
                    .template_id = co_await database_.templates.find_or_add(tenant, name.name),
                    .name = name.name,
                    .tags = request.tags,
                    .resources = request.resources,
                    .created_at = now(),
                    .max_cpus = request.max_cpus,
                    .max_memory_mib = request.max_memory_mib};
  co_await database_.templates.save_build(build);
  co_return build;
}

Task<UploadTicket> Builds::offer_upload(store::Key key, std::string template_id, std::string name) {
  if (!co_await database_.templates.find(key.tenant, template_id))
    throw Error(ErrorCode::not_found, "template " + in_quotes(template_id) + " not found");
  const std::string ticket = fmt::format("{} {} {}", format_rfc3339(now() + 1h), key.id.str(), name);
  const std::string token = base64url_encode(sealer_.seal_bytes(ticket, kTicketContext));
  co_return UploadTicket{co_await builder_.has_upload(key.tenant, name), token};
}

std::pair<KeyId, std::string> Builds::open_upload_ticket(const std::string& token) const {
  std::string ticket;
  try {
    ticket = sealer_.open_bytes(base64_decode(token).value_or(""), kTicketContext);
  } catch (const Error&) {
    ticket.clear();
  }
  const auto [expiry, rest] = split_once(ticket, ' ');
  if (parse_rfc3339(expiry).value_or(Time()) < now())
    throw Error(ErrorCode::permission_denied, "this upload's address is not valid, or is over an hour old");
  const auto [key, name] = split_once(rest, ' ');
  return {KeyId::from(key), std::string(name)};
}

Task<> Builds::accept_upload(TenantId tenant, std::string name, http::BodySource body) {
  const auto reservation = co_await services_.quotas.reserve_upload(tenant);
  const auto pin =
      co_await builder_.put_upload(tenant, name, [&] { return counted_piece(body, *reservation); });
  // Otherwise a small cache budget could evict the upload before its build begins.
  const auto hold = [](node::Storage::Pin /*held*/,
                       std::shared_ptr<Quotas::UploadReservation> /*counted*/) -> Task<> {
    co_await async::sleep(10min);
  };
  services_.tasks.spawn("holding an upload", hold(pin, reservation));
}

Task<> Builds::resolve_origins(const TenantId& tenant, build::Plan& plan) {
  size_t steps = 0;
  for (build::Stage& stage : plan.stages) {
    steps += 1 + stage.steps.size();
    std::optional<std::string> name;
    if (const auto* image = std::get_if<build::FromRegistry>(&stage.from))
      name = oci::template_named_by_image(image->reference);
    if (const auto* from = std::get_if<build::FromTemplate>(&stage.from)) name = from->name;
    if (!name) continue;
    Build origin = co_await templates_.require(tenant, *name);
    stage.from =
        build::FromDisk{async::take_result(origin.disk), origin.profile, origin.name == kBaseTemplate};
  }
  if (steps == 0 || steps > kMaxSteps)
    throw Error(ErrorCode::invalid_argument, "a build has from 1 to 1000 steps");
}

Task<GuestProfile> Builds::inspect_image(TenantId tenant, std::string reference, build::Logins logins) {
  if (const auto name = oci::template_named_by_image(reference))
    co_return (co_await templates_.require(tenant, *name)).profile;
  co_return co_await builder_.inspect_image(tenant, reference, std::move(logins));
}

Task<> Builds::begin(TenantId tenant, BuildId id, std::optional<build::Plan> plan) {
  auto build = co_await database_.templates.find_build(tenant, id);
  if (!build) throw Error(ErrorCode::not_found, "build " + id.uuid() + " not found");
  const bool is_built_in =
      !plan && build->resources == Resources{0, 0, 0} && build->tags == std::vector<std::string>{kDefaultTag};
  if (!plan) {
    auto builtin = build::builtin_template(build->name);
    if (!builtin)
      throw Error(ErrorCode::invalid_argument,
                  "say what to build it from: " + in_quotes(build->name) + " is not built in");
    plan = std::move(builtin->plan);
    if (build->resources.cpus == 0) build->resources.cpus = builtin->cpus;
    if (build->resources.memory_mib == 0) build->resources.memory_mib = builtin->memory_mib;
  }
  refuse_policy_keys(plan->policy, {"headers", "proxy", "identity_tokens"});
  if (build->status != BuildStatus::waiting || running_.contains(id))
    throw Error(ErrorCode::invalid_argument, "build " + id.uuid() + " has been started already");

  build->status = BuildStatus::building;
  const auto running = running_[id] = std::make_shared<RunningBuild>(*build);
  running->is_built_in = is_built_in;
  ScopeGuard not_begun([&] { running_.erase(id); });
  co_await database_.templates.save_build(*build);
  not_begun.dismiss();
  services_.tasks.spawn(
      "a build", run(running, [this, running, its = *std::move(plan)]() mutable -> Task<build::BuildResult> {
        const TenantId& owner = running->build.tenant;
        const Resources resources = templates_.with_defaults(running->build.resources);
        co_await resolve_origins(owner, its);
        // @packages stands for the sources of `base`, since the new template has none yet.
        Build base = co_await templates_.require(owner, kBaseTemplate);
        its.policy = co_await services_.policies.resolve(
            its.policy, {owner, async::take_result(base.disk), base.profile, base.resources},
            PlaceholderKind::stable);
        its.secrets = co_await services_.policies.secrets_of(owner, policy::parse_policy(its.policy));
        co_return co_await builder_.build(owner, its, resources, running->log);
      }));
}

// Stores the log as it grows, for clients that ask another replica or ask after a restart.
Task<> Builds::keep_saving_log(const RunningBuild& running) {
  for (size_t shown = 0;;) {
    co_await async::sleep(1s);
    const std::vector<build::LogEntry>& entries = running.log.entries();
    if (std::exchange(shown, entries.size()) < entries.size())
      co_await async::attempt(database_.templates.save_build(running.build, log_json(entries)));
  }
}

Task<> Builds::run(std::shared_ptr<RunningBuild> running, std::function<Task<build::BuildResult>()> make) {
  build::Log& log = running->log;
  Build build = running->build;
  const Instant began = monotonic_now();
  const auto make_and_try = [&]() -> Task<build::BuildResult> {
    build::BuildResult built = co_await make();
    log.begin("finalize", built.profile.start.empty()
                              ? "starting it"
                              : "starting it with " + printable(built.profile.start, 300));
    const node::VmConfig vm_config{build.tenant, built.disk.id, built.profile,
                                   templates_.with_defaults(build.resources)};
    co_await captures_.run([&]() -> Task<> {
      const Placement place = co_await services_.fleet.choose({vm_config});
      co_await services_.fleet.node(place.node).prepare(vm_config, [&](std::string_view bytes) {
        log.print(bytes);
      });
    });
    co_return built;
  };
  const auto error = co_await async::attempt([&]() -> Task<> {
    std::optional<build::BuildResult> made;
    co_await async::race(async::store_result(make_and_try(), made), keep_saving_log(*running));
    const build::BuildResult built = async::take_result(made);
    log.begin("finalize", fmt::format("{} is ready", build.name));
    Build ready = build;
    ready.status = BuildStatus::ready;
    ready.disk = built.disk.id;
    ready.profile = built.profile;
    co_await database_.templates.save_build(ready, log_json(log.entries()));
    build = ready;
  }());
  if (error) {
    log.end_line();
    running->error = error->code();
    build.status = BuildStatus::error;
    build.failure = valid_utf8(explain(*error, log));
    build.failed_step = log.step();
    log.say(split_once(build.failure, '\n').first, "error");
  }
  const auto unrecorded =
      error ? co_await async::attempt(database_.templates.save_build(build, log_json(log.entries())))
            : std::nullopt;
  services_.metrics.count_build(!error, monotonic_now() - began);
  running->build = build;
  running->ended.notify_all();
  // If the failure could not be stored, as on a full disk, only this entry in memory can report it.
  if (unrecorded) co_await async::sleep(1h);
  running_.erase(build.id);
  if (!error) co_await templates_.release_unused();
}

size_t Builds::count_running() const {
  return static_cast<size_t>(std::ranges::count_if(
      running_, [](const auto& each) { return each.second->build.status == BuildStatus::building; }));
}

Task<BuildReport> Builds::report(TenantId tenant, BuildId id, size_t offset, size_t limit) {
  const auto page = [&](const std::vector<build::LogEntry>& log) {
    return build::page_of(log, offset, limit);
  };
  if (const auto found = running_.find(id); found != running_.end() && found->second->build.tenant == tenant)
    co_return BuildReport{found->second->build, page(found->second->log.entries())};
  const auto build = co_await database_.templates.find_build(tenant, id);
  if (!build) throw Error(ErrorCode::not_found, "build " + id.uuid() + " not found");
  co_return BuildReport{*build,
                        page(build::log_from(co_await database_.templates.find_build_log(tenant, id)))};
}

std::shared_ptr<Builds::RunningBuild> Builds::find_running(const TenantId& tenant,
                                                           std::string_view name) const {
  for (const auto& [id, each] : running_) {
    const Build& build = each->build;
    if (build.tenant == tenant && build.name == name && build.status == BuildStatus::building) return each;
  }
  return nullptr;
}

Task<std::optional<BuildId>> Builds::find_latest(TenantId tenant, std::string name) {
  return database_.templates.find_latest_build(std::move(tenant), std::move(name));
}

Task<std::string> Builds::progress(TenantId tenant, BuildId id) {
  std::string last_line;
  for (size_t offset = 0;; offset += kBuildLogPage) {
    const auto [build, page] = co_await report(tenant, id, offset);
    if (build.status != BuildStatus::building) co_return "";
    if (!page.empty()) last_line = page.back().message;
    if (page.size() < kBuildLogPage) co_return last_line;
  }
}

Task<> Builds::export_to(TenantId tenant, std::string reference, build::Writer write) {
  Build build = co_await templates_.require(tenant, reference);
  const json::object description = {
      {"name", build.name + ":" + TemplateName::require(reference).tag_or_default()},
      {"cpus", build.resources.cpus},
      {"memory_mib", build.resources.memory_mib},
      {"disk_mib", build.resources.disk_mib},
      {"profile", store::to_json(build.profile)}};
  co_await builder_.export_disk(tenant, async::take_result(build.disk), description, std::move(write));
}

Task<Build> Builds::import_from(TenantId tenant, std::string name, http::BodySource body) {
  if (!name.empty()) TemplateName::require(name);
  const auto reservation = co_await services_.quotas.reserve_upload(tenant);
  const build::ImportedTemplate imported =
      co_await builder_.import_disk(tenant, [&] { return counted_piece(body, *reservation); });
  BuildRequest request{name};
  build::BuildResult built{imported.disk};
  try {
    const auto size = [&](const char* key) {
      return imported.description.at(key).to_number<std::uint32_t>();
    };
    if (name.empty()) request.name = imported.description.at("name").as_string();
    request.resources = {size("cpus"), size("memory_mib"), size("disk_mib")};
    built.profile = store::profile_from(imported.description.at("profile"));
    require_valid_environment(built.profile.env);
    refuse_policy_keys(json::parse(built.profile.start_policy).as_object(), {"secrets", "headers", "proxy"});
    if (std::string& config = built.profile.image_config; !config.empty())
      config = serialize(oci::kept_image_config(json::parse(config)));
  } catch (const std::exception& error) {
    throw Error(ErrorCode::invalid_argument,
                std::string("the export's description is malformed: ") + error.what());
  }
  Build build = co_await register_build(tenant, request);
  build.status = BuildStatus::building;
  co_await database_.templates.save_build(build);
  const auto running = running_[build.id] = std::make_shared<RunningBuild>(build);
  services_.tasks.spawn("an import",
                        run(running, [built]() -> Task<build::BuildResult> { co_return built; }));
  co_return build;
}

Task<bool> Builds::has_upload(TenantId tenant, std::string name) {
  return builder_.has_upload(std::move(tenant), std::move(name));
}

Task<std::vector<build::Usage>> Builds::storage_usage() { return builder_.usage(); }

Task<std::uint64_t> Builds::prune_storage() { return builder_.prune(); }

}  // namespace airlock::control
