// `airlock policy` and `airlock policy check`
#include "cli/command_list.h"
#include "cli/connect.h"
#include "cli/output.h"
#include "cli/shared_flags.h"
#include "client/steering.h"
#include "config/flag_values.h"

namespace airlock::cli {
namespace {

// The exit status of a check whose traffic would not be let through.
constexpr int kNotAllowed = 3;

struct PolicyOptions {
  std::string sandbox;
  bool learned = false;
  bool json = false;
  std::string file;
  std::optional<std::string> url;
  std::string method;
  std::string template_name = "base";
};

void print_as_file(json::object document) {
  // A new sandbox gets placeholders of its own.
  for (json::value& grant : policy::list_at(document, "secrets")) grant.as_object().erase("placeholder");
  // The server never shows the password. Without this, the file would be accepted, and the proxy would
  // refuse.
  if (json::object* proxy = document["proxy"].if_object();
      proxy != nullptr && !client::optional_text_at(*proxy, "username").value_or("").empty())
    (*proxy)["password"] = "[redacted]";
  if (document["default"].is_null()) document["default"] = "deny";
  const std::string text = policy::format_toml(document);
  print_line(text);
  if (text.find("\"[redacted]\"") != std::string::npos)
    print_error("credentials are never shown; put each back in place of [redacted] before you use the file");
}

int print_verdict(const json::object& verdict, const PolicyOptions& options) {
  const bool is_allowed = verdict.at("allowed") == true;
  if (options.json) {
    print_json(verdict);
  } else {
    const char* outcome = is_allowed ? "allow" : verdict.at("asks") == true ? "ask" : "block";
    print_line(fmt::format("{}: {}", outcome, printable(client::text_at(verdict, "why"))));
    if (is_allowed) print_line("mode: " + printable(client::text_at(verdict, "mode")));
    if (verdict.at("requires_credential") == true) print_line("only with a credential that the gateway adds");
    if (const json::array& offers = verdict.at("offers").as_array(); !offers.empty())
      print_line("to allow it: --allow " + printable(shell_word(client::text_at(offers.front(), "rule"))));
  }
  return is_allowed ? 0 : kNotAllowed;
}

int show_policy(const ServerLocation& server, const PolicyOptions& options) {
  if (options.sandbox.empty())
    throw Error(ErrorCode::invalid_argument, "name a sandbox, as in: airlock policy dev");
  client::ApiClient api = connect_to_server(server);
  const std::string id = client::block_on(client::resolve_sandbox(api, options.sandbox));
  if (options.url)
    return print_verdict(client::block_on(client::check_url(api, id, *options.url, options.method)), options);
  json::object document;
  if (options.learned) {
    client::LearnedPolicy learned = client::block_on(client::get_learned_policy(api, id));
    if (!learned.is_complete)
      print_error("the sandbox's traffic was too varied to keep track of, so rules are missing");
    document = std::move(learned.document);
  } else {
    document = client::block_on(client::get_policy(api, id)).as_object();
  }
  options.json ? print_json(document) : print_as_file(std::move(document));
  return 0;
}

// Only a server knows @packages, and the presets of its operator.
policy::Presets presets_for(const ServerLocation& server, const PolicyOptions& options,
                            const json::object& document) {
  policy::Presets presets = policy::builtin_presets();
  presets.erase("packages");
  const std::set<std::string> names = policy::presets_in(document);
  if (std::ranges::all_of(names, [&](const std::string& name) { return presets.contains(name); }))
    return presets;
  client::ApiClient api = connect_to_server(server);
  return client::block_on(client::get_presets(
      api, names.contains("packages") ? std::optional(options.template_name) : std::nullopt));
}

int check_file(const ServerLocation& server, const PolicyOptions& options) {
  const auto traffic = policy::Traffic::from_url(valid_utf8(options.url.value_or("")), options.method);
  json::object document = read_toml(options.file, policy::parse_policy);
  policy::expand_presets(document, presets_for(server, options, document));
  return print_verdict(policy::describe_verdict(policy::rules_from(document, {}, now()), traffic), options);
}

CLI::Option* add_method_flag(CLI::App& app, std::string& method) {
  return app.add_option("-X,--method", method, "The method of the request to check")->default_str("GET");
}

}  // namespace

void add_policy_commands(CommandLine& line) {
  auto& options = line.make_options<PolicyOptions>();
  CLI::App& app = line.add_with_data_dir(
      line.root(), "policy", "Print a sandbox's egress policy, as a file that --policy takes",
      [&](const ServerLocation& server) { return show_policy(server, options); });
  add_sandbox_argument(app, options.sandbox)->required(false);
  CLI::Option* learned = app.add_flag("--learned", options.learned,
                                      "Print a narrow policy for what the sandbox has done so far");
  CLI::Option* url = app.add_option("--check", options.url, "Say what its gateway would do with this URL")
                         ->type_name("URL")
                         ->excludes(learned);
  add_method_flag(app, options.method)->needs(url);
  add_json_flag(app, options.json);
  add_examples(app, {"policy dev --learned > policy.toml", "policy dev --check https://example.com/v1",
                     "policy check policy.toml https://example.com/v1"});

  CLI::App& check =
      line.add_with_data_dir(app, "check", "Say what a policy file would do with a URL, and by which rule",
                             [&](const ServerLocation& server) { return check_file(server, options); });
  check.add_option("FILE", options.file, "An egress policy in TOML")->required();
  check.add_option("URL", options.url, "A URL, or host:port for plain TCP")->required();
  add_method_flag(check, options.method);
  check.add_option("--template", options.template_name,
                   "The template whose package sources @packages stands for");
  add_json_flag(check, options.json);
}

}  // namespace airlock::cli
