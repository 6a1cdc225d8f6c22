// Building, importing and exporting templates.
#include "api/transfer.h"
#include "api/v1/handlers.h"
#include "api/v1/paging.h"
#include "api/v1/sandboxes.h"
#include "oci/image_reference.h"

namespace airlock::api::v1 {
namespace {

using StepType = build::Step::Type;

build::Step step_in(const JsonFields& fields) {
  if (fields.names().size() != 1)
    throw Error(ErrorCode::invalid_argument, "each step has just one of run, env, workdir, user and copy");
  const std::string kind = fields.names().front();
  build::Step step{.type = StepType::env};
  if (kind == "env") {
    for (const auto& [name, value] : fields.variables(kind)) step.args.insert(step.args.end(), {name, value});
  } else if (kind == "copy") {
    const JsonFields copy = fields.object(kind);
    step = {.type = StepType::copy,
            .args = {copy.required_text("to") + "/", "", "", "."},
            .upload = copy.required_text("upload")};
  } else if (kind == "run") {
    step = {.type = StepType::run, .args = {"/bin/sh", "-c", fields.required_text(kind)}};
  } else {
    step = {.type = kind == "user" ? StepType::user : StepType::workdir,
            .args = {fields.required_text(kind)}};
  }
  for (const std::string& word : step.args) {
    if (word.find('\0') != std::string::npos) fields.refuse(kind, "holds a NUL byte");
  }
  return step;
}

build::Step instruction_in(const JsonFields& fields) {
  static const std::map<std::string, StepType> kTypes = {
      {"run", StepType::run},   {"copy", StepType::copy},   {"add", StepType::add},
      {"env", StepType::env},   {"arg", StepType::arg},     {"workdir", StepType::workdir},
      {"user", StepType::user}, {"mount", StepType::mount}, {"config", StepType::config}};
  const auto type = kTypes.find(fields.required_text("type"));
  if (type == kTypes.end())
    fields.refuse("type", "must be run, copy, add, env, arg, workdir, user, mount or config");
  build::Step step{.type = type->second,
                   .args = fields.texts("args"),
                   .upload = fields.text("upload").value_or(""),
                   .from_stage = fields.count("from_stage"),
                   .label = fields.text("label").value_or(""),
                   .options = fields.variables("options")};
  for (const std::string& word : step.args) {
    if (word.find('\0') != std::string::npos) fields.refuse("args", "holds a NUL byte");
  }
  return step;
}

build::Stage build_stage_in(const JsonFields& fields) {
  const auto image = fields.text("image");
  const auto parent = fields.count("from_stage");
  const bool is_uploaded = fields.find("uploaded_image") != nullptr;
  if ((image && parent) || (is_uploaded && (image || parent)))
    throw Error(ErrorCode::invalid_argument,
                "a stage has at most one of image, uploaded_image and from_stage");
  build::Stage stage;
  if (image) {
    oci::Reference::parse(*image);
    stage.from = build::FromRegistry{*image};
  } else if (parent) {
    stage.from = build::FromStage{*parent};
  } else if (is_uploaded) {
    const JsonFields uploaded = fields.object("uploaded_image");
    stage.from = build::FromUploads{json::value(uploaded.object("config").whole()), uploaded.texts("layers")};
  }
  for (const JsonFields& step : fields.objects("steps")) stage.steps.push_back(instruction_in(step));
  return stage;
}

build::Logins logins_in(const JsonFields& fields) {
  build::Logins logins;
  for (const std::string& registry : fields.names())
    logins[lower_case(registry)] = login_in(fields.object(registry));
  return logins;
}

// Returns nothing for a built-in template.
std::optional<build::Plan> plan_in(const JsonFields& body) {
  const auto image = body.text("image");
  const auto origin = body.text("template");
  const bool has_stages = body.find("stages") != nullptr;
  if (image && origin) body.refuse("image", "cannot be given beside 'template'");
  if (!image && !origin && !has_stages) {
    if (body.whole().size() > body.whole().count("resources"))
      body.refuse("image", "or 'template' is required");
    return std::nullopt;
  }
  build::Plan plan{.logins = logins_in(body.object("logins")),
                   .policy = body.object("policy").whole(),
                   .force = body.flag("no_cache").value_or(false),
                   .start = body.text("start").value_or(""),
                   .ready = body.text("ready").value_or("")};
  if (has_stages) {
    for (const char* name : {"image", "template", "login", "steps"}) {
      if (body.find(name) != nullptr) body.refuse(name, "cannot be given beside 'stages'");
    }
    for (const JsonFields& stage : body.objects("stages")) plan.stages.push_back(build_stage_in(stage));
    return plan;
  }
  plan.stages = {{.from = build::FromTemplate{origin.value_or("")}}};
  if (image) {
    const std::string registry = oci::Reference::parse(*image).registry;
    plan.stages[0].from = build::FromRegistry{*image};
    if (const JsonFields login = body.object("login"); !login.whole().empty())
      plan.logins[registry] = login_in(login);
  }
  for (const JsonFields& step : body.objects("steps")) plan.stages[0].steps.push_back(step_in(step));
  return plan;
}

json::object describe_build(const store::Build& build) {
  return {{"id", public_id(build.id)},
          {"template", build.name},
          {"tags", json::value_from(build.tags)},
          {"state", name_of(build.status)},
          {"error", text_or_null(build.failure)},
          {"created_at", format_rfc3339(build.created_at)}};
}

Task<json::value> report_build(Call& call, BuildId id, std::int64_t after) {
  const auto [build, log] =
      co_await call.control.builds.report(call.tenant(), id, static_cast<size_t>(after));
  json::array lines;
  for (const build::LogEntry& entry : log) {
    lines.push_back(json::object{{"sequence", ++after},
                                 {"time", format_rfc3339(entry.time)},
                                 {"level", entry.level},
                                 {"step", entry.step},
                                 {"message", entry.message}});
  }
  json::object report = describe_build(build);
  report["log"] = std::move(lines);
  co_return report;
}

}  // namespace

build::Login login_in(const JsonFields& fields) {
  return {fields.required_text("username"), Secret(fields.required_text("password"))};
}

Task<json::value> build_template(Call& call) {
  auto plan = plan_in(call.body);
  const JsonFields size = call.body.object("resources");
  const Resources resources{size.count("vcpu").value_or(0), size.count("memory_mib").value_or(0),
                            size.count("disk_mib").value_or(0)};
  // A create may have started this very build.
  if (!plan && resources == Resources{0, 0, 0}) {
    if (const auto running = call.control.builds.find_running(call.tenant(), call.captures.at(0));
        running && running->is_built_in)
      co_return co_await report_build(call, running->build.id, 0);
  }
  const BuildId id =
      (co_await call.control.builds.register_build(call.tenant(), {call.captures.at(0), {}, resources})).id;
  co_await call.control.builds.begin(call.tenant(), id, std::move(plan));
  co_return co_await report_build(call, id, 0);
}

Task<json::value> inspect_image(Call& call) {
  const std::string image = call.body.required_text("image");
  oci::Reference::parse(image);
  const GuestProfile profile =
      co_await call.control.builds.inspect_image(call.tenant(), image, logins_in(call.body.object("logins")));
  co_return json::object{
      {"env", json::value_from(profile.env)},
      {"user", profile.user},
      {"image_config", json::parse(profile.image_config.empty() ? "{}" : profile.image_config)}};
}

Task<json::value> list_builds(Call& call) {
  Pager pager(call);
  for (const store::Build& build :
       co_await call.control.builds.list(call.tenant(), pager.after_time<BuildId>(), pager.rows_to_fetch())) {
    json::object item = describe_build(build);
    item["ended_at"] = text_or_null(build.ended_at ? format_rfc3339(*build.ended_at) : "");
    pager.add(Pager::sort_key_of(build.created_at, build.id), std::move(item));
  }
  co_return pager.page();
}

Task<json::value> get_build(Call& call) {
  return report_build(call, call.id_in_path<BuildId>(), call.unsigned_parameter("after").value_or(0));
}

Task<json::value> get_upload(Call& call) {
  const std::string& name = call.captures.at(0);
  if (!co_await call.control.builds.has_upload(call.tenant(), name))
    throw Error(ErrorCode::not_found, "upload " + in_quotes(name) + " not found");
  co_return done();
}

Task<json::value> put_upload(Call& call) {
  co_await call.control.builds.accept_upload(call.tenant(), call.captures.at(0), call.raw_body());
  co_return done();
}

Task<json::value> export_template(Call& call) {
  co_await download_template(call);
  co_return nullptr;
}

Task<json::value> import_template(Call& call) {
  const store::Build build =
      co_await call.control.builds.import_from(call.tenant(), call.captures.at(0), call.raw_body());
  co_return co_await report_build(call, build.id, 0);
}

Task<json::value> import_template_as_exported(Call& call) {
  const store::Build build = co_await call.control.builds.import_from(call.tenant(), "", call.raw_body());
  co_return co_await report_build(call, build.id, 0);
}

}  // namespace airlock::api::v1
