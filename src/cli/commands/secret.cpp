// `airlock secret set`, `ls`, `rm`, `give` and `take`

#include "cli/command_list.h"
#include "cli/connect.h"
#include "cli/output.h"
#include "cli/prompt.h"
#include "cli/shared_flags.h"
#include "client/secrets.h"
#include "command_line/flags.h"
#include "policy/presets.h"

namespace airlock::cli {
namespace {

int set_secret(const ServerLocation& server, const std::string& name, const Arguments& hosts,
               const std::string& kind, const std::string& reference) {
  const std::string stored_name = policy::require_secret_name(name);
  for (const std::string& host : hosts) policy::require_credential_host(host);
  Secret value = reference.empty() ? read_secret_value(stored_name) : Secret(valid_utf8(reference));
  client::ApiClient api = connect_to_server(server);
  const client::SecretInfo secret = client::block_on(
      client::put_secret(api, stored_name, std::move(value), hosts, reference.empty() ? kind : "external"));
  print_error(fmt::format("{} the secret {}", secret.version == 1 ? "stored" : "rotated", stored_name));
  return 0;
}

Row secret_row(const client::SecretInfo& secret) {
  return {secret.name, std::to_string(secret.version), format_time(secret.updated_at), secret.kind,
          secret.hosts.empty() ? "any that a rule names" : comma_separated(secret.hosts)};
}

int print_secrets(const ServerLocation& server, AsJson as_json) {
  client::ApiClient api = connect_to_server(server);
  print_list(client::block_on(client::list_secrets(api)), as_json,
             {"NAME", "VERSION", "UPDATED", "KIND", "HOSTS"}, secret_row);
  return 0;
}

int remove_secret(const ServerLocation& server, const std::string& name) {
  const std::string stored_name = policy::require_secret_name(name);
  client::ApiClient api = connect_to_server(server);
  async::run(client::delete_secret(api, stored_name));
  return 0;
}

int give(const ServerLocation& server, const std::string& sandbox, const client::PolicyOptions& options) {
  json::object document = options.document();
  const json::array grants = policy::list_at(document, "secrets");
  if (grants.empty() || document.size() > 1) {
    throw Error(ErrorCode::invalid_argument,
                "name a secret as VAR=NAME@HOST, or give --policy a file that has only [[secrets]]");
  }
  client::ApiClient api = connect_to_server(server);
  async::run(client::give_secrets(api, client::block_on(client::resolve_sandbox(api, sandbox)), grants));
  return 0;
}

void add_give_and_take_commands(CommandLine& line, CLI::App& group) {
  auto& sandbox = line.make_options<std::string>();
  auto& options = line.make_options<client::PolicyOptions>();
  CLI::App& give_app =
      line.add_with_data_dir(group, "give", "Give a running sandbox a placeholder, for its next commands",
                             [&](const ServerLocation& server) { return give(server, sandbox, options); });
  add_sandbox_argument(give_app, sandbox);
  give_app.add_option("SECRET", options.secrets, "VAR=NAME[@HOST], as for --secret")->default_str("");
  give_app.add_option("--policy", options.file, "A policy file that has only [[secrets]]")->type_name("FILE");

  auto& names = line.make_options<Arguments>();
  CLI::App& take_app = line.add_with_data_dir(
      group, "take", "Take a secret from a sandbox, and end the requests that use it",
      [&](const ServerLocation& server) {
        client::ApiClient api = connect_to_server(server);
        async::run(client::take_secrets(api, client::block_on(client::resolve_sandbox(api, sandbox)), names));
        return 0;
      });
  add_sandbox_argument(take_app, sandbox);
  take_app.add_option("NAME", names, "A placeholder's variable, or a secret's name")
      ->required()
      ->default_str("");
}

}  // namespace

void add_secret_commands(CommandLine& line) {
  auto& name = line.make_options<std::string>();
  auto& hosts = line.make_options<Arguments>();
  auto& kind = line.make_options<std::string>();
  auto& reference = line.make_options<std::string>();
  auto& as_json = line.make_options<bool>();
  CLI::App& group = line.add_group("secret", "Store credentials that sandboxes can use but never read");

  CLI::App& set = line.add_with_data_dir(
      group, "set", "Store or rotate a secret, whose value is read from stdin",
      [&](const ServerLocation& server) { return set_secret(server, name, hosts, kind, reference); });
  set.add_option("NAME", name, "The secret's name")->required();
  add_repeatable_flag(set, "--host", "HOST", hosts,
                      "Send the secret only to this host, whatever a sandbox's policy says");
  set.add_option("--kind", kind, "What the value is. Each kind but text is a JSON object")
      ->check(CLI::IsMember({"text", "aws", "oauth2", "github_app", "google_service_account"}));
  set.add_option("--from", reference,
                 "Let the server read the value from vault:PATH#FIELD, aws:NAME or file:/PATH")
      ->type_name("REFERENCE")
      ->excludes("--kind");

  CLI::App& ls = line.add_with_data_dir(
      group, "ls", "List the secrets, without their values",
      [&](const ServerLocation& server) { return print_secrets(server, AsJson{as_json}); });
  add_json_flag(ls, as_json);

  CLI::App& rm =
      line.add_with_data_dir(group, "rm", "Remove a secret, also from running sandboxes",
                             [&](const ServerLocation& server) { return remove_secret(server, name); });
  rm.add_option("NAME", name, "The secret's name")->required();

  add_give_and_take_commands(line, group);
}

}  // namespace airlock::cli
