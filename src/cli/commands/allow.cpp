// `airlock allow` and `airlock revoke`
#include "cli/command_list.h"
#include "cli/connect.h"
#include "cli/shared_flags.h"
#include "client/steering.h"
#include "policy/edit.h"
#include "policy/rule_shorthand.h"

namespace airlock::cli {
namespace {

namespace json = boost::json;

struct RuleOptions {
  std::string sandbox;
  Arguments rules;
  std::optional<std::string> lifetime;
};

bool is_preset(std::string_view rule) { return trim(rule).starts_with('@'); }

json::array checked_rules(const Arguments& typed) {
  json::array rules;
  for (const std::string& rule : typed) {
    try {
      policy::parse_policy(json::object{{"allow", rules.emplace_back(valid_utf8(rule))}});
    } catch (const policy::DocumentError& error) {
      throw Error(ErrorCode::invalid_argument, error.why());
    }
  }
  return rules;
}

// A rule can be in the policy and still let nothing through, because of a deny rule or the operator's limits.
Task<> warn_if_overruled(client::ApiClient& api, std::string id, std::string rule) {
  if (is_preset(rule)) co_return;
  const auto parts = policy::RuleShorthand::parse(rule);
  if (!policy::parse_host(parts.host)) co_return;
  const std::string url(trim(split(trim(rule), ' ').back()));
  std::optional<json::object> verdict;
  co_await async::attempt(async::store_result(
      client::check_url(api, id, url, parts.methods.empty() ? "" : parts.methods.front()), verdict));
  if (verdict && verdict->at("allowed") == false)
    print_error(fmt::format("{} is in the policy, but is still blocked: {}", in_quotes(rule),
                            client::text_at(*verdict, "why")));
}

int allow(const ServerLocation& server, const RuleOptions& options) {
  const json::array rules = checked_rules(options.rules);
  if (options.lifetime && !parse_duration(*options.lifetime))
    throw Error(ErrorCode::invalid_argument,
                "--for takes a time such as 10m or 2h, not " + in_quotes(*options.lifetime));
  client::ApiClient api = connect_to_server(server);
  const std::string id = client::block_on(client::resolve_sandbox(api, options.sandbox));
  client::block_on(client::allow_rules(api, id, rules, options.lifetime));
  for (const std::string& rule : options.rules) async::run(warn_if_overruled(api, id, rule));
  return 0;
}

int revoke(const ServerLocation& server, const RuleOptions& options) {
  const json::array rules = checked_rules(options.rules);
  client::ApiClient api = connect_to_server(server);
  const std::string id = client::block_on(client::resolve_sandbox(api, options.sandbox));
  const json::object rest = client::block_on(client::revoke_rules(api, id, rules));
  for (const json::value& rule : rules) {
    const std::string why = is_preset(rule.as_string()) ? "" : policy::why_still_allowed(rest, rule);
    if (!why.empty()) print_error(why);
  }
  return 0;
}

CLI::App& add_rule_command(CommandLine& line, RuleOptions& options, const char* name, const char* help,
                           int (*action)(const ServerLocation&, const RuleOptions&)) {
  CLI::App& app = line.add_with_data_dir(
      line.root(), name, help,
      [&options, action](const ServerLocation& server) { return action(server, options); });
  add_sandbox_argument(app, options.sandbox);
  app.add_option("RULE", options.rules, "As for --allow: api.example.com, '*.example.org', host:22, @github")
      ->required()
      ->default_str("");
  return app;
}

}  // namespace

void add_allow_and_revoke_commands(CommandLine& line) {
  auto& options = line.make_options<RuleOptions>();
  CLI::App& allow_app = add_rule_command(line, options, "allow", "Let a sandbox reach more, at once", allow);
  allow_app.add_option("--for", options.lifetime, "Remove the rules again after this time, such as 10m")
      ->type_name("TIME");
  add_examples(allow_app,
               {"allow dev api.example.com @github", "allow dev --for 10m 'GET example.com/docs'"});
  CLI::App& revoke_app = add_rule_command(
      line, options, "revoke", "Remove a sandbox's allow rules, and close their connections", revoke);
  add_examples(revoke_app, {"revoke dev api.example.com"});
}

}  // namespace airlock::cli
