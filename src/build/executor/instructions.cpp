#include "build/executor/instructions.h"

#include <fmt/format.h>

#include <filesystem>

#include "build/executor/config_steps.h"
#include "build/executor/copy_steps.h"
#include "build/executor/mount_steps.h"
#include "oci/image_config.h"
#include "oci/variable_expansion.h"

namespace airlock::build {
namespace {

using Type = Step::Type;

// A RUN whose command starts with #! is run from this file.
constexpr const char* kScriptPath = "/dev/shm/.dockerfile-script";
constexpr const char* kDefaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

Variables with_path(Variables env) {
  env.try_emplace("PATH", kDefaultPath);
  return env;
}

json::object run_instruction(const std::vector<std::string>& argv, const std::string& user,
                             const std::string& cwd, const Variables& env) {
  return {{"do", "run"},
          {"argv", json::value_from(argv)},
          {"user", user},
          {"cwd", cwd},
          {"env", json::value_from(with_path(env))}};
}

class Translator {
 public:
  Translator(Dialect dialect, const std::vector<Digest>& earlier, GuestProfile& profile)
      : e2b_(dialect == Dialect::e2b), earlier_(earlier), profile_(profile), config_(profile.image_config) {}

  // Returns nothing for a step that does not change the disk.
  std::optional<Instruction> translate(const Step& step) {
    if (step.type != Type::run && step.type != Type::mount) require_no_pending_mount();
    if (!step.options.empty() && step.type >= Type::env && step.type <= Type::user)
      throw Error(ErrorCode::invalid_argument, "it takes no options");
    variables_ = profile_.env;
    variables_.insert(arguments_.begin(), arguments_.end());
    variables_ = with_path(std::move(variables_));
    switch (step.type) {
      case Type::run: return run(step);
      case Type::copy:
      case Type::add:
        return e2b_ ? e2b_copy(step)
                    : copy_instruction(step, {earlier_, profile_, expander(),
                                              std::bind_front(&Translator::expanded_with, this,
                                                              oci::QuoteHandling::here_document)});
      case Type::mount: return mount(step);
      case Type::config: config_.apply(step, expander()); break;
      case Type::workdir: return change_directory(step);
      case Type::user: return change_user(step);
      case Type::env: set_variables(step); break;
      case Type::arg: arguments_[word(step, 0)] = step.args.size() > 1 ? expanded(step.args[1]) : ""; break;
    }
    return std::nullopt;
  }

  void finish() {
    require_no_pending_mount();
    profile_.image_config = config_.to_text();
  }

 private:
  void require_no_pending_mount() const {
    if (!mounts_.empty()) throw Error(ErrorCode::invalid_argument, "a mount must be followed by a run step");
  }

  Expand expander() { return std::bind_front(&Translator::expanded, this); }

  static const std::string& word(const Step& step, size_t index) {
    if (index < step.args.size()) return step.args[index];
    throw Error(ErrorCode::invalid_argument, fmt::format("it needs at least {} arguments", index + 1));
  }

  static std::string optional_word(const Step& step, size_t index) {
    return index < step.args.size() ? step.args[index] : "";
  }

  std::string expanded_with(oci::QuoteHandling quotes, const std::string& text) {
    return oci::expand(text, variables_, quotes, budget_);
  }

  std::string expanded(const std::string& text) {
    return expanded_with(e2b_ ? oci::QuoteHandling::literal : oci::QuoteHandling::shell, text);
  }

  // E2B expands only the values of variables.
  std::string expanded_if_dockerfile(const std::string& text) { return e2b_ ? text : expanded(text); }

  Instruction run(const Step& step) {
    if (e2b_) return e2b_run(step);
    const StepOptions options(step, {"shell", "network"}, std::identity());
    const std::string& first = word(step, 0);
    const bool is_script = options.flag("shell") && first.starts_with("#!");
    const auto argv = options.flag("shell") ? config_.in_shell(is_script ? kScriptPath : first) : step.args;
    Instruction instruction{.text = run_instruction(argv, profile_.user, profile_.workdir, variables_)};
    if (is_script) instruction.text["script"] = {{"path", kScriptPath}, {"text", first}};
    const std::string network = options.text("network", "default");
    if (network != "default" && network != "none")
      throw Error(ErrorCode::invalid_argument, "the network is default or none, not " + in_quotes(network));
    if (network == "none") instruction.text["offline"] = true;
    mounts_.attach_to(instruction);
    return instruction;
  }

  [[nodiscard]] Instruction e2b_run(const Step& step) const {
    const std::string& command = word(step, 0);
    const std::string user = optional_word(step, 1);
    // A login shell's profile may replace PATH.
    const std::string script = profile_.env.contains("PATH")
                                   ? fmt::format("PATH={}\n{}", shell_word(profile_.env.at("PATH")), command)
                                   : command;
    json::object instruction = run_instruction(
        {"/bin/bash", "-l", "-c", script}, user.empty() ? profile_.user : user, profile_.workdir, variables_);
    // This is E2B's wording, which client programs match.
    instruction["before_bad_user"] =
        fmt::format("failed to run command '{}': command failed: unauthenticated: ", printable(command, 200));
    return {.text = std::move(instruction)};
  }

  [[nodiscard]] Instruction e2b_copy(const Step& step) const {
    const std::string owner = optional_word(step, 2);
    Step plain = step;
    plain.args = {word(step, 1), owner.empty() && !step.from_stage ? profile_.user : owner,
                  optional_word(step, 3), word(step, 0)};
    // E2B expands no variables here.
    return copy_instruction(plain, {earlier_, profile_, std::identity(), std::identity()});
  }

  std::optional<Instruction> mount(const Step& step) {
    if (!mounts_.add(step, profile_.workdir, expander())) return std::nullopt;
    Instruction staging{
        .text = {{"do", "stage"}, {"slot", mounts_.last_slot()}}, .upload = step.upload, .keep = false};
    if (step.from_stage) {
      staging.extract =
          extract_from(earlier_, *step.from_stage, {{"sources", json::array{expanded(word(step, 0))}}});
      staging.text["root"] = "*/*";
    } else {
      staging.text["root"] = word(step, 0);
      // An upload is reused whatever its files' times are, and old times could fool a tool that has a cache.
      staging.text["touch"] = true;
    }
    return staging;
  }

  Instruction change_directory(const Step& step) {
    std::string path = (std::filesystem::path("/") / profile_.workdir / expanded_if_dockerfile(word(step, 0)))
                           .lexically_normal();
    if (path.size() > 1 && path.ends_with('/')) path.pop_back();
    profile_.workdir = path;
    return {.text = {{"do", "workdir"}, {"path", path}, {"user", profile_.user}}, .keep = false};
  }

  std::optional<Instruction> change_user(const Step& step) {
    profile_.user = expanded_if_dockerfile(word(step, 0));
    if (profile_.user.empty()) throw Error(ErrorCode::invalid_argument, "the user's name is empty");
    if (!e2b_ || profile_.user.find(':') != std::string::npos) return std::nullopt;
    return Instruction{.text = {{"do", "user"}, {"name", profile_.user}, {"sudo", false}}, .keep = false};
  }

  void set_variables(const Step& step) {
    // Each value sees the variables as they were before the step.
    Variables changed;
    for (size_t i = 0; i < step.args.size(); i += 2)
      changed[expanded_if_dockerfile(step.args[i])] = expanded(word(step, i + 1));
    require_valid_environment(changed);
    changed.merge(profile_.env);
    profile_.env = std::move(changed);
  }

  bool e2b_;
  const std::vector<Digest>& earlier_;
  GuestProfile& profile_;
  Variables arguments_;
  // As they were before the current step.
  Variables variables_;
  oci::ExpansionBudget budget_;
  StageConfig config_;
  PendingMounts mounts_;
};

std::string label_of(const Step& step, size_t number) {
  constexpr std::array kNames = {"RUN", "COPY", "ADD", "ENV", "ARG", "WORKDIR", "USER", "MOUNT", "CONFIG"};
  if (!step.label.empty()) return printable(step.label, 300);
  const std::string words = fmt::format("{}", fmt::join(step.args, " "));
  return fmt::format("step {}: {} {}", number, kNames.at(static_cast<size_t>(step.type)),
                     printable(trim(words), 300));
}

}  // namespace

GuestProfile profile_of_image(const json::value& config) {
  const auto field = [&](const char* pointer) {
    boost::system::error_code absent;
    const json::value* value = config.find_pointer(pointer, absent);
    return value == nullptr ? json::value() : *value;
  };
  const auto text = [&](const char* pointer) {
    const json::value value = field(pointer);
    return value.is_string() ? std::string(value.get_string()) : "";
  };
  GuestProfile profile{.user = text("/config/User"), .workdir = text("/config/WorkingDir")};
  if (const json::value env = field("/config/Env"); env.is_array()) {
    for (const json::value& item : env.get_array()) {
      if (!item.is_string()) continue;
      const auto [name, value] = split_once(item.get_string(), '=');
      profile.env[std::string(name)] = value;
    }
  }
  require_valid_environment(profile.env);
  profile.image_config = serialize(oci::kept_image_config(field("/config")));
  return profile;
}

Instruction root_script_instruction(std::string_view script, const GuestProfile& profile) {
  return {.text = run_instruction({"/bin/sh", "-c", std::string(script)}, "root", "/", profile.env)};
}

std::vector<Instruction> instructions_for(const std::vector<Step>& steps, Dialect dialect,
                                          const std::vector<Digest>& earlier, GuestProfile& profile) {
  Translator translator(dialect, earlier, profile);
  std::vector<Instruction> instructions;
  bool forced = false;
  for (size_t number = 1; const Step& step : steps) {
    const std::string label = label_of(step, number);
    forced = forced || step.force;
    try {
      if (auto instruction = translator.translate(step)) {
        instruction->step = std::to_string(number);
        instruction->label = label;
        instruction->force = forced;
        instructions.push_back(*std::move(instruction));
      }
    } catch (const Error& error) {
      throw Error(error.code(), label + ": " + error.what());
    }
    ++number;
  }
  // A template that is only an image keeps the image's ONBUILD triggers.
  if (!steps.empty()) translator.finish();
  return instructions;
}

Instruction finish_instruction(const GuestProfile& profile) {
  json::object text = {{"do", "finish"}, {"user", profile.user}, {"cwd", profile.workdir}};
  const json::value config = json::parse(profile.image_config.empty() ? "{}" : profile.image_config);
  if (const json::value* volumes = config.as_object().if_contains("Volumes")) text["volumes"] = *volumes;
  return {.text = std::move(text), .step = "finalize", .label = "finishing the disk"};
}

}  // namespace airlock::build
