#include "client/template_build/template_build.h"

#include <unistd.h>

#include "base/files.h"
#include "base/template_name.h"
#include "base/text.h"
#include "client/dockerfile/context.h"
#include "client/template_build/docker_login.h"
#include "client/template_build/image_archive.h"
#include "client/templates.h"
#include "client/temporary_file.h"
#include "crypto/digest.h"
#include "oci/image_reference.h"

namespace airlock::client {
namespace {

// Puts the file's name before any error.
template <class Work>
auto in_file(const fs::path& path, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Error(error.code(), printable(path.native()) + ": " + error.what());
  }
}

template <class Read>
auto parse_file(const fs::path& path, Read read) {
  const std::string text = read_file(path);
  return in_file(path, [&] { return read(text); });
}

dockerfile::IgnoreRules ignore_rules_for(const fs::path& file, const fs::path& context) {
  for (const fs::path& path : {fs::path(file.string() + ".dockerignore"), context / ".dockerignore"}) {
    if (fs::exists(path))
      return parse_file(path, [](const std::string& text) { return dockerfile::IgnoreRules(text); });
  }
  return dockerfile::IgnoreRules("");
}

Variables build_arguments_from(const std::vector<std::string>& flags) {
  Variables arguments;
  for (const std::string& flag : flags) {
    const std::string name(split_once(flag, '=').first);
    const auto value = name.size() < flag.size() ? std::string(split_once(flag, '=').second)
                                                 : environment_variable(name.c_str());
    if (value) arguments[name] = valid_utf8(*value);
  }
  return arguments;
}

// A policy names a secret's placeholder as it names a variable, and a secret mount's id can be any text. The
// builder maps an id in the same way.
PolicyOptions with_variable_names(PolicyOptions policy) {
  for (std::string& flag : policy.secrets) {
    const auto is_other = [](unsigned char c) { return std::isalnum(c) == 0; };
    std::replace_if(flag.begin(), std::ranges::find(flag, '='), is_other, '_');
  }
  return policy;
}

// A local image gets a new template whenever its file changes.
std::string template_name_for_image(const std::string& image) {
  if (!ImageArchive::is_local_path(image)) return oci::template_name_for(oci::Reference::parse(image));
  const fs::path index_or_archive =
      fs::is_directory(image) ? fs::path(image) / "index.json" : fs::path(image);
  std::error_code absent;
  return oci::template_name_for(
      image, fmt::format("{} {}", fs::absolute(image).native(),
                         fs::last_write_time(index_or_archive, absent).time_since_epoch().count()));
}

}  // namespace

TemplateBuild::TemplateBuild(const TemplateBuildOptions& options, Reporter& reporter)
    : options_(options), reporter_(reporter) {
  TemplateName::require(options.name);
  // The server would take 0 to mean the default.
  if (options.size.cpus == 0U) throw Error(ErrorCode::invalid_argument, "--cpus cannot be 0");
  request_["resources"] = options.size.to_json();
  json::object policy = with_variable_names(options.policy).document();
  if (options.image.empty() && options.dockerfile.empty()) {
    if (options.no_cache || !options.start_command.empty() || !options.ready_command.empty() ||
        !policy.empty())
      throw Error(ErrorCode::invalid_argument, "say what to build it from, with --image or --file");
    return;
  }
  // Without allow rules or a policy, the steps can reach every host that --deny does not name.
  if (policy.empty() || (options.policy.file.empty() && options.policy.allow.empty()))
    policy["default"] = "allow";
  request_["policy"] = std::move(policy);
  request_["logins"].emplace_object();
  request_["no_cache"] = options.no_cache;
  request_["start"] = valid_utf8(options.start_command);
  request_["ready"] = valid_utf8(options.ready_command);
  if (options.image.empty()) {
    check_dockerfile();
  } else {
    plan_from_image();
    add_logins(request_.at("stages").as_array());
  }
}

void TemplateBuild::plan_from_image() {
  json::object stage = {{"image", options_.image}};
  if (ImageArchive::is_local_path(options_.image)) {
    const auto archive = std::make_shared<ImageArchive>(options_.image);
    json::array layers;
    for (const fs::path& layer : archive->layers()) {
      const std::string name = digest_of_file(layer).str();
      layers.emplace_back(name);
      uploads_[name] = [archive, layer] { return Fd::open(layer, O_RDONLY); };
    }
    stage = {{"uploaded_image", json::object{{"config", archive->config()}, {"layers", std::move(layers)}}}};
  }
  request_["stages"] = json::array(1, stage);
}

void TemplateBuild::check_dockerfile() {
  dockerfile_ = fs::is_directory(options_.dockerfile) ? fs::path(options_.dockerfile) / "Dockerfile"
                                                      : fs::path(options_.dockerfile);
  context_ = options_.context.empty() ? fs::absolute(dockerfile_).parent_path() : fs::path(options_.context);
  if (!fs::is_directory(context_))
    throw Error(ErrorCode::invalid_argument,
                "the context " + in_quotes(context_.native()) + " is not a directory");
  instructions_ = parse_file(dockerfile_, dockerfile::parse);
  // No file is looked for yet, because a path may use a variable of the base image.
  const dockerfile::Translation trial = translate({.select = [](const dockerfile::SourcePatterns& wanted) {
    return dockerfile::SourceFiles{.sources = wanted.patterns};
  }});
  base_images_ = trial.base_images;
  add_logins(trial.stages);
}

dockerfile::Translation TemplateBuild::translate(dockerfile::TranslateOptions options) const {
  options.build_arguments = build_arguments_from(options_.build_arguments);
  options.target = options_.target;
  return in_file(dockerfile_, [&] { return dockerfile::translate(instructions_, options); });
}

Task<dockerfile::BaseImage> TemplateBuild::inspect(ApiClient& api, std::string image) {
  try {
    co_return co_await inspect_image(api, image, request_.at("logins").as_object());
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("FROM {}: {}", printable(image), error.what()));
  }
}

Task<> TemplateBuild::plan_from_dockerfile(ApiClient& api) {
  const auto context =
      std::make_shared<dockerfile::Context>(context_, ignore_rules_for(dockerfile_, context_));
  dockerfile::TranslateOptions options{.select = std::bind_front(&dockerfile::Context::select, context)};
  dockerfile::Translation translation{.base_images = base_images_};
  // An image's trigger may copy from another image, or from a stage that was not needed before.
  do {
    for (const std::string& image : translation.base_images) {
      if (!options.base_images.contains(image)) options.base_images[image] = co_await inspect(api, image);
    }
    translation = translate(options);
    if (options_.username.empty()) add_logins(translation.stages);
  } while (translation.base_images.size() > options.base_images.size());
  for (const std::string& warning : translation.warnings) reporter_.notice(warning);
  request_["stages"] = translation.stages;
  for (const std::string& name : context->upload_names()) {
    uploads_[name] = [context, name] {
      Fd archive = temporary_file();
      context->write_archive(name, archive);
      return archive;
    };
  }
}

void TemplateBuild::add_logins(const json::array& stages) {
  json::object& logins = request_.at("logins").as_object();
  std::set<std::string> registries;
  for (const json::value& stage : stages) {
    const json::value* image = stage.as_object().if_contains("image");
    if (image != nullptr && !oci::template_named_by_image(image->as_string()))
      registries.insert(oci::Reference::parse(image->as_string()).registry);
  }
  if (!options_.username.empty() && registries.empty()) {
    reporter_.notice("--username is not used, because the build pulls from no registry");
  } else if (!options_.username.empty()) {
    if (registries.size() != 1)
      throw Error(ErrorCode::invalid_argument,
                  "--username is for a build that pulls from one registry; for several, use `docker login`");
    if (::isatty(STDIN_FILENO) != 0)
      throw Error(ErrorCode::invalid_argument, "with --username, pipe the password to standard input");
    logins[*registries.begin()] = {{"username", options_.username},
                                   {"password", trim(read_to_end(STDIN_FILENO, "read the password"))}};
  } else {
    for (const std::string& registry : registries) {
      if (!searched_registries_.insert(registry).second) continue;
      if (const auto login = find_docker_login(registry, reporter_))
        logins[registry] = {{"username", valid_utf8(login->username)},
                            {"password", valid_utf8(login->password.reveal())}};
    }
  }
}

Task<> TemplateBuild::run(ApiClient& api) {
  if (!dockerfile_.empty()) co_await plan_from_dockerfile(api);
  for (const auto& [name, open] : uploads_) {
    if (co_await upload_exists(api, name)) continue;
    const Fd file = open();
    // Reopened, to read from the start of a file that has just been written.
    co_await put_upload(api, name, Fd::open(file.proc_path(), O_RDONLY));
  }
  const std::string build_id = co_await start_build(api, options_.name, request_);
  co_await follow_build(api, build_id, std::bind_front(&Reporter::build_log, &reporter_));
}

Task<std::string> template_for_image(ApiClient& api, std::string image, bool needs_config,
                                     Reporter& reporter) {
  const TemplateBuildOptions options{.name = template_name_for_image(image), .image = image};
  // A template from release 0.1.0 lacks the image's command. Its layers may still be cached.
  if (const auto found = co_await find_template(api, options.name);
      found && (found->image_config || !needs_config))
    co_return options.name;
  reporter.notice(fmt::format("building the template {}, once", options.name));
  co_await TemplateBuild(options, reporter).run(api);
  co_return options.name;
}

}  // namespace airlock::client
