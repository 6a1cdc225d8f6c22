#include "cli/shared_flags.h"

namespace airlock::cli {
namespace {

void add_policy_flags(CLI::App& app, client::PolicyOptions& options) {
  add_repeatable_flag(
      app, "--allow", "RULE", options.allow,
      "A host that the sandbox may reach: api.example.com, '*.example.org', host:22, @github");
  add_repeatable_flag(app, "--deny", "RULE", options.deny,
                      "A host to block, even if an allow rule matches it");
  add_repeatable_flag(app, "--secret", "VAR=NAME@HOST", options.secrets,
                      "Set VAR to a placeholder, which is replaced by the secret NAME in requests to HOST");
  app.add_flag("--ask", options.ask,
               "Hold traffic that no rule covers until you answer, in `airlock watch` or the dashboard");
  app.add_option("--policy", options.file, "An egress policy in TOML. --allow, --deny and --secret add to it")
      ->type_name("FILE");
}

void add_workspace_flags(CLI::App& app, client::WorkspaceOptions& options) {
  add_repeatable_flag(app, "--workspace", "DIR", options.directories,
                      "A folder to copy in. `airlock pull` and `airlock diff` bring back the changes to it");
  add_repeatable_flag(
      app, "--include", "PATTERN", options.included,
      "Also copy these files of the workspace, even if git ignores them or they look like credentials");
}

}  // namespace

void add_disk_only_flag(CLI::App& app, client::SnapshotContents& state, const char* help) {
  const auto set = [&state](std::int64_t count) {
    state = count > 0 ? client::SnapshotContents::disk_only : client::SnapshotContents::disk_and_memory;
  };
  app.add_flag_function("--disk-only", set, help);
}

void add_size_flags(CLI::App& app, client::SizeOptions& options) {
  app.add_option("--cpus", options.cpus, "Number of CPUs")->default_str("");
  add_size_flag(app, "--memory", options.memory_mib, "Memory, such as 512M or 2G");
  add_size_flag(app, "--disk", options.disk_mib, "Size of the sparse disk, such as 10G");
}

void add_env_flags(CLI::App& app, client::EnvOptions& options) {
  add_repeatable_flag(app, "-e,--env", "NAME[=VALUE]", options.assignments,
                      "An environment variable. The sandbox can read it, so use --secret for a credential");
  add_repeatable_flag(app, "--env-file", "FILE", options.files,
                      "Read environment variables from a .env file");
}

void add_sandbox_flags(CLI::App& app, client::SandboxOptions& options) {
  CLI::Option* from_template =
      app.add_option("--template", options.template_name, "The template or snapshot to start from")
          ->default_str("base");
  app.add_option("--image", options.image,
                 "A container image to start from. It is built into a template on first use")
      ->type_name("REF")
      ->excludes(from_template);
  app.add_option("--name", options.name, "A name that other commands accept in place of the sandbox's id");
  add_size_flags(app, options.size);
  add_policy_flags(app, options.policy);
  add_env_flags(app, options.env);
  add_repeatable_flag(app, "-v,--volume", "NAME:PATH[:ro]", options.volumes, "Mount a volume at that path");
  add_workspace_flags(app, options.workspace);
  app.add_flag("--no-project", options.ignores_project, "Ignore the project's .airlock.toml");
}

void add_host_port_flag(CLI::App& app, Arguments& ports) {
  add_repeatable_flag(app, "--host-port", "[GUEST:]PORT", ports,
                      "While this runs, the sandbox reaches that port of this machine at its own localhost");
}

void add_process_flags(CLI::App& app, client::ProcessOptions& options) {
  app.add_flag("-i,--interactive", options.forward_input, "Forward standard input to the command");
  app.add_flag("-t,--tty", options.terminal, "Give the command a terminal");
  app.add_option("-u,--user", options.user, "The user to run as, instead of the template's default user");
  app.add_option("-w,--workdir", options.directory, "The command's working directory")->type_name("DIR");
  app.add_flag("-d,--detach", options.detach,
               "Start the command and return. `airlock attach` connects to it");
  add_host_port_flag(app, options.host_ports);
  // The command bypasses the parser, which would split a word such as [a,b].
  app.prefix_command();
}

void add_include_flag(CLI::App& app, Arguments& patterns) {
  add_repeatable_flag(
      app, "--include", "PATTERN", patterns,
      "Also take these files, even though git, an editor, a coding agent or a shell would run them");
}

}  // namespace airlock::cli
