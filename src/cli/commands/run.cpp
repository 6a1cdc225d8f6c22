// `airlock run`
#include "async/task_scope.h"
#include "cli/blocked_hosts.h"
#include "cli/command_list.h"
#include "cli/connect.h"
#include "cli/output.h"
#include "cli/project.h"
#include "cli/shared_flags.h"
#include "client/new_sandbox/sandbox_creator.h"
#include "client/workspace/workspace.h"
#include "command_line/flags.h"

namespace airlock::cli {
namespace {

int start_in_new_sandbox(client::ApiClient& api, client::SandboxCreator& sandbox,
                         const client::SandboxOptions& options, client::ProcessOptions command) {
  client::block_on(sandbox.create_with_detached(api, std::move(command)));
  print_line(printable(sandbox.id()));
  report_kept_sandbox(options.name.empty() ? client::short_id(sandbox.id()) : options.name,
                      options.has_workspace(), true);
  return 0;
}

int run_in_new_sandbox(const ServerLocation& server, client::SandboxOptions options,
                       client::ProcessOptions command) {
  command.validate();
  command.forward_input = command.forward_input || (!command.terminal && !command.detach);
  options.keep = options.keep || command.detach;
  const client::SandboxSpec spec(options);
  client::SandboxCreator sandbox(spec, terminal_reporter());
  client::ApiClient api = connect_to_server(server);
  async::run(sandbox.prepare(api));
  if (command.command.empty()) command.command = client::block_on(sandbox.default_command(api));

  if (command.detach) return start_in_new_sandbox(api, sandbox, options, std::move(command));

  client::RemoteProcess process(api, command);
  async::TaskScope background;
  const auto create = [&]() -> Task<std::string> {
    co_await sandbox.create(api);
    if (!options.is_kept())
      background.spawn("renewing the lease", client::keep_renewing_lease(api, sandbox.id()));
    if (options.has_workspace())
      process.set_directory(co_await client::directory_in_workspace(api, sandbox.id(), command.directory));
    co_return sandbox.id();
  };
  std::optional<int> status;
  const auto error =
      client::block_on(async::attempt(background.run(async::store_result(process.run(create()), status))));
  async::run(sandbox.clean_up(api));

  client::unblock_interrupt_signals();
  if (!sandbox.id().empty()) report_blocked(api, sandbox.id(), 0);
  if (!sandbox.id().empty() && spec.asks())
    print_error(fmt::format("`airlock policy {} --learned` prints a policy for what it did", sandbox.id()));
  if (sandbox.is_kept())
    report_kept_sandbox(options.name.empty() ? client::short_id(sandbox.id()) : options.name,
                        options.has_workspace());
  if (error) error->rethrow();
  return async::take_result(status);
}

}  // namespace

void add_run_command(CommandLine& line) {
  auto& sandbox = line.make_options<client::SandboxOptions>();
  auto& process = line.make_options<client::ProcessOptions>();
  CLI::App& app = line.add_with_data_dir(
      line.root(), "run", "Run a command in a new sandbox", [&](const ServerLocation& server) {
        const client::SandboxOptions options = with_project_settings(sandbox);
        const bool may_have_default = !options.image.empty() || options.template_or_base() != "base";
        process.command = may_have_default ? line.trailing_words() : line.trailing_command("run -- uname -a");
        return run_in_new_sandbox(server, options, process);
      });
  add_process_flags(app, process);
  add_sandbox_flags(app, sandbox);
  CLI::Option* keep =
      app.add_flag("--keep", sandbox.keep, "Keep the sandbox afterwards. --workspace and -d imply this");
  app.add_flag("--rm")
      ->description("Remove the sandbox afterwards, which is the default")
      ->excludes(keep, app.get_option("--workspace"), app.get_option("--detach"));
  add_examples(
      app, {"run -- python3 -c 'print(6*7)'", "run -it --allow @packages -- bash", "run --image hello-world",
            "run -it --workspace . --allow @openai --secret OPENAI_API_KEY=key@openai -- AGENT"});
}

}  // namespace airlock::cli
