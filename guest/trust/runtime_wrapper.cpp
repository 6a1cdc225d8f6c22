#include "guest/trust/runtime_wrapper.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/json.hpp>

#include "base/files.h"
#include "base/guest_paths.h"
#include "base/text.h"
#include "guest/trust/authorities.h"
#include "guest/trust/file_editor.h"
#include "guest/trust/program_stores.h"
#include "guest/trust/root.h"
#include "guest/trust/trust.h"
#include "guest/wrappers.h"

namespace airlock::guest {
namespace {

namespace json = boost::json;

constexpr std::array kRuntimes = {"runc", "crun"};

// Returns the value of --NAME VALUE, --NAME=VALUE or -N VALUE.
std::optional<std::string> runtime_option(std::span<const std::string> words, const std::string& name) {
  for (size_t i = 0; i < words.size(); ++i) {
    if (words[i].starts_with("--" + name + "=")) return std::string(split_once(words[i], '=').second);
    if ((words[i] == "--" + name || words[i] == "-" + name.substr(0, 1)) && i + 1 < words.size())
      return words[i + 1];
  }
  return std::nullopt;
}

json::value read_spec(const fs::path& path) {
  return json::parse(read_file(path), {}, {.max_depth = 64, .allow_invalid_utf8 = true});
}

json::array& array_in(json::value& parent, const char* name) {
  json::value& value = parent.as_object()[name];
  return value.is_array() ? value.get_array() : value.emplace_array();
}

Arguments variable_names_in(json::value& process) {
  Arguments names;
  for (const json::value& each : array_in(process, "env"))
    names.emplace_back(split_once(each.as_string(), '=').first);
  return names;
}

bool is_file_in(const fs::path& root, const fs::path& path) {
  bool is_file = false;
  Root(root).enter([&] { is_file = fs::is_regular_file(path); });
  return is_file;
}

// A variable that names a missing file would make its programs trust no host at all.
void add_missing_variables(json::value& process, const std::function<bool(const fs::path&)>& container_has) {
  const Arguments present = variable_names_in(process);
  std::map<std::string, bool> is_there;
  for (const auto& [name, path] : Authorities::read().variables) {
    if (!is_there.contains(path)) is_there[path] = container_has(path);
    if (is_there[path] && std::ranges::count(present, name) == 0)
      array_in(process, "env").emplace_back(std::string(name).append("=").append(path));
  }
}

// The container's mounts do not exist yet, so a path below one is looked up at its source.
bool container_will_have(const json::array& mounts, const fs::path& root, const fs::path& path) {
  bool has_it = is_file_in(root, path);
  for (const json::value& mount : mounts) {
    const fs::path below = path.lexically_relative(std::string_view(mount.at("destination").as_string()));
    if (below.empty() || *below.begin() == "..") continue;
    const fs::path source = std::string_view(mount.at("source").as_string());
    has_it = source.is_absolute() && fs::is_regular_file(below == "." ? source : source / below);
  }
  return has_it;
}

// `runtime` is the command up to its verb. `words` is the rest, and ends with the container's id.
void prepare_exec(Arguments runtime, std::span<const std::string> words) {
  // Without this file, the runtime takes the environment from the container's configuration.
  const auto path = runtime_option(words, "process");
  if (!path) return;
  runtime.insert(runtime.end(), {"state", words.back()});
  const fs::path root = "/proc/" + serialize(json::parse(run_program(runtime)).at("pid")) + "/root";
  json::value process = read_spec(*path);
  add_missing_variables(process, std::bind_front(is_file_in, root));
  overwrite_file(*path, serialize(process));
}

// The agent may be unable to write in a rootless container, so the JDK on its PATH gets a store in advance.
void prepare_java_if_rootless(const fs::path& root, json::value& process) {
  if (read_file("/proc/self/uid_map").find("4294967295") != std::string::npos) return;
  const Authorities authorities = Authorities::read();
  for (const json::value& each : array_in(process, "env")) {
    const auto [name, value] = split_once(each.as_string(), '=');
    if (name != "PATH") continue;
    for (const fs::path directory : split(value, ':')) {
      Root(root).edit([&](FileEditor& editor) {
        editor.attempt(
            [&] { update_own_store(editor, authorities, {.program = fs::canonical(directory / "java")}); });
      });
    }
  }
}

// Sets `root` as soon as there is something to undo.
void prepare_container(std::span<const std::string> words, bool is_detached, fs::path& root) {
  const fs::path bundle = fs::absolute(runtime_option(words, "bundle").value_or("."));
  json::value spec = read_spec(bundle / "config.json");
  root = bundle / std::string_view(spec.at("root").at("path").as_string());
  add_authorities(root, variable_names_in(spec.at("process")));
  prepare_java_if_rootless(root, spec.at("process"));
  const json::array mounts = array_in(spec, "mounts");
  add_missing_variables(spec.at("process"),
                        [&](const fs::path& path) { return container_will_have(mounts, root, path); });
  if (is_detached) {
    const json::value hook = {{"path", guest_path::kAgent},
                              {"args", {guest_path::kAgent, "remove-authorities", root.native()}}};
    json::value& hooks = spec.as_object().emplace("hooks", json::object()).first->value();
    json::array& after_stop = array_in(hooks, "poststop");
    if (std::ranges::count(after_stop, hook) == 0) after_stop.push_back(hook);
  }
  overwrite_file(bundle / "config.json", serialize(spec));
}

bool sets_runtime_path(std::string_view settings, std::string_view runtime) {
  return std::ranges::any_of(split(settings, '\n'), [&](std::string_view line) {
    return trim(split_once(line, '=').first) == runtime;
  });
}

// A file in this directory overrides the main file, so a runtime that the main file locates is left out.
void direct_podman_to_wrappers() {
  const std::string own = read_regular_file("/etc/containers/containers.conf").value_or("");
  std::string settings = "# Airlock's wrappers make containers trust the gateway.\n[engine.runtimes]\n";
  for (const char* runtime : kRuntimes) {
    if (find_wrapped_program(runtime) && !sets_runtime_path(own, runtime))
      settings.append(runtime).append(" = [\"").append(install_wrapper(runtime)).append("\"]\n");
  }
  FileEditor(Fd()).put("/etc/containers/containers.conf.d/00-airlock-trust.conf", settings);
}

}  // namespace

bool is_container_runtime(const fs::path& program) {
  return std::ranges::count(kRuntimes, program.filename().native()) > 0;
}

bool has_own_runtime_paths(const fs::path& program) {
  return program.filename() == "podman" || program.filename() == "buildah";
}

void install_runtime_wrappers(const fs::path& program) {
  if (has_own_runtime_paths(program)) return direct_podman_to_wrappers();
  install_wrapper(program.filename());
}

int run_container_runtime(const Arguments& argv) {
  const Arguments command = wrapped_command(argv);
  constexpr std::array kVerbs = {"create", "run", "exec"};
  const auto verb = std::ranges::find_first_of(argv, kVerbs);
  if (verb == argv.end() || ::geteuid() != 0) exec_program(command);
  const std::span words(verb + 1, argv.end());
  const bool is_detached =
      *verb == "create" || std::ranges::count(words, "--detach") > 0 || std::ranges::count(words, "-d") > 0;
  fs::path root;
  try {
    if (*verb == "exec") {
      prepare_exec({command.begin(), command.begin() + (verb - argv.begin())}, words);
    } else {
      prepare_container(words, is_detached, root);
    }
  } catch (const std::exception& error) {
    print_error(std::string("the container may not trust the gateway: ") + error.what());
  }
  if (root.empty() || is_detached) exec_program(command);
  // BuildKit stores the step's files as soon as this process ends, so a poststop hook would be too late.
  const int status = run_in_foreground(command);
  remove_authorities(root);
  return status;
}

}  // namespace airlock::guest
