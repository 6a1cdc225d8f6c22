#include "policy/document.h"

#include <algorithm>

#include "base/text.h"
#include "policy/aws_calls.h"
#include "policy/paths.h"
#include "policy/reader.h"
#include "policy/rule_shorthand.h"

namespace airlock::policy {
namespace {

constexpr std::string_view kWordCharacters = "abcdefghijklmnopqrstuvwxyz0123456789_-";

enum class Effect : bool { allow, deny };

bool is_word(std::string_view text) {
  return !text.empty() && lower_case(text).find_first_not_of(kWordCharacters) == std::string::npos;
}

bool is_preset(const Reader& item) { return item.is_text() && trim(item.text()).starts_with('@'); }

std::string require_path(std::string_view path) {
  if (path.ends_with("/*")) path.remove_suffix(1);
  if (!path.starts_with('/') || path.size() > 1024 || path.find_first_of("*?#") != std::string_view::npos ||
      std::ranges::any_of(path, [](char c) { return static_cast<unsigned char>(c) <= ' '; })) {
    throw Error(ErrorCode::invalid_argument,
                in_quotes(path) + " is not a path prefix; write it like /v1/, with no wildcard");
  }
  return std::string(path);
}

Time require_time(std::string_view text) {
  if (const auto time = parse_rfc3339(text)) return *time;
  throw Error(ErrorCode::invalid_argument, in_quotes(text) + " is not a time such as 2030-01-02T03:04:05Z");
}

std::chrono::milliseconds require_ask_timeout(std::string_view text) {
  if (const auto time = parse_duration(text); time && *time <= std::chrono::hours(1)) return *time;
  throw Error(ErrorCode::invalid_argument, in_quotes(text) + " is not a time of up to 1h, such as 30s");
}

std::string require_header_name(std::string_view name) {
  // The gateway sets these itself, to frame a message and to name its host.
  constexpr std::array<std::string_view, 7> kReserved = {
      "host", "content-length", "transfer-encoding", "connection", "upgrade", "te", "expect"};
  if (!is_word(name)) throw Error(ErrorCode::invalid_argument, in_quotes(name) + " is not a header's name");
  if (std::ranges::count(kReserved, lower_case(name)) > 0)
    throw Error(ErrorCode::invalid_argument, "no rule can set " + std::string(name));
  return std::string(name);
}

// Rejects an empty list, which would mean "any" although it looks like "none".
std::vector<Reader> scope_items(const Reader& list) {
  auto items = list.items();
  if (list.present() && items.empty()) list.refuse("is empty; leave it out to mean any");
  return items;
}

void choose_handling(Rule& rule, bool web, const Reader& mode) {
  const bool web_ports = std::ranges::all_of(rule.ports, is_web_port);
  const bool needs_requests = rule.depends_on_request() || rule.require_credential;
  const bool inspect = web || needs_requests || (web_ports && !rule.host.names_addresses());
  rule.handling = inspect ? InspectionMode::inspect : InspectionMode::tcp;
  if (mode.present())
    rule.handling = std::array{InspectionMode::inspect, InspectionMode::passthrough, InspectionMode::tcp}.at(
        mode.choice({"inspect", "passthrough", "tcp"}));
  if (needs_requests && rule.handling != InspectionMode::inspect)
    mode.refuse("methods, paths and require_credential need mode = \"inspect\"");
}

// Returns one Rule for each port, because ports can be handled differently.
std::vector<Rule> parse_rule(const Reader& item, Effect effect) {
  if (!item.is_text() && effect == Effect::allow)
    item.allow_keys({"host", "ports", "methods", "paths", "mode", "require_credential", "until"});
  if (!item.is_text() && effect == Effect::deny) item.allow_keys({"host", "ports", "methods", "paths"});
  const Reader host = item.is_text() ? item : item["host"];
  bool web = false;
  Rule rule = host.parsed([&](const std::string& text) {
    const RuleShorthand parts = RuleShorthand::parse(text);
    Rule parsed{.text = std::string(trim(text)), .host = require_host_pattern(parts.host)};
    if (parts.port) parsed.ports.push_back(*parts.port);
    if (parts.path) parsed.paths.push_back(require_path(*parts.path));
    for (const std::string& method : parts.methods) parsed.methods.push_back(require_method(method));
    web = parts.web;
    return parsed;
  });
  for (const Reader& port : scope_items(item["ports"])) rule.ports.push_back(port.port());
  for (const Reader& method : scope_items(item["methods"]))
    rule.methods.push_back(method.parsed(require_method));
  for (const Reader& path : scope_items(item["paths"])) rule.paths.push_back(path.parsed(require_path));
  rule.require_credential = item["require_credential"].flag();
  if (item["until"].present()) rule.until = item["until"].parsed(require_time);

  // Without ports, a deny rule covers every port. So does an allow rule for addresses, unless it is about
  // HTTP.
  const bool about_the_web = web || rule.depends_on_request() || rule.require_credential;
  const bool usual_ports = effect == Effect::allow && (about_the_web || !rule.host.names_addresses());
  if (rule.ports.empty() && usual_ports) rule.ports = {80, 443};
  std::vector<Rule> rules(std::max<size_t>(rule.ports.size(), 1), rule);
  for (size_t i = 0; i < rule.ports.size(); ++i) rules[i].ports = {rule.ports[i]};
  for (Rule& each : rules) choose_handling(each, web, item["mode"]);
  return rules;
}

std::vector<Rule> parse_rules(const Reader& list, Effect effect) {
  constexpr size_t kMaxRules = 4000;
  std::vector<Rule> rules;
  for (const Reader& item : list.items()) {
    if (!is_preset(item)) std::ranges::move(parse_rule(item, effect), std::back_inserter(rules));
    if (rules.size() > kMaxRules) list.refuse("has too many rules and ports");
  }
  return rules;
}

// Errors never quote the value, which may be a credential.
HeaderValue parse_header_value(std::string_view text, const Policy& policy) {
  constexpr std::string_view kSecret = "${e2b.secrets.";
  constexpr std::string_view kToken = "${e2b.identity.tokens.";
  if (text.size() > 8192 ||
      std::ranges::any_of(text, [](char c) { return static_cast<unsigned char>(c) < ' ' && c != '\t'; })) {
    throw Error(ErrorCode::invalid_argument, "a header's value must be one line of at most 8192 bytes");
  }
  HeaderValue value;
  text = trim(text);
  for (size_t at = 0; (at = text.find("${e2b.")) != std::string_view::npos;) {
    const size_t end = text.find('}', at);
    const std::string_view reference = end == std::string_view::npos ? "" : text.substr(at, end - at);
    value.literals.emplace_back(std::string(text.substr(0, at)));
    if (reference.starts_with(kSecret)) {
      value.secrets.push_back(require_secret_reference(reference.substr(kSecret.size())));
    } else if (reference.starts_with(kToken)) {
      const std::string name(reference.substr(kToken.size()));
      if (!policy.identity_tokens.contains(name))
        throw Error(ErrorCode::invalid_argument,
                    "the sandbox was not created with the identity token " + in_quotes(name));
      value.secrets.push_back(std::string(kIdentityPrefix) + name);
    } else {
      throw Error(
          ErrorCode::invalid_argument,
          "the only references that are supported are ${e2b.secrets.NAME} and ${e2b.identity.tokens.NAME}");
    }
    text.remove_prefix(end + 1);
  }
  value.literals.emplace_back(std::string(text));
  return value;
}

HostPattern credential_host(const Reader& item) {
  return require_host_pattern(item.parsed(require_credential_host));
}

HeaderRule parse_header_rule(const Reader& item, const Policy& policy) {
  item.allow_keys({"host", "set", "plain_http"});
  HeaderRule rule{.host = credential_host(item["host"]), .plain_http = item["plain_http"].flag()};
  for (const std::string& name : item["set"].keys()) {
    rule.headers.push_back(item["set"][name].parsed([&](const std::string& text) {
      return std::pair(require_header_name(name), parse_header_value(text, policy));
    }));
  }
  return rule;
}

std::string require_path_pattern(const std::string& pattern) {
  const size_t mark = pattern.find("{}");
  const std::string example = mark == std::string::npos ? "" : std::string(pattern).replace(mark, 2, "x");
  const std::string plain = plain_prefix_of(example);
  if (plain.empty() || (plain != example && plain + "/" != example))
    throw Error(ErrorCode::invalid_argument,
                "must be the start of a path, with {} in the secret's place, as in /bot{}/");
  return pattern;
}

std::vector<std::string> parse_aws_names(const Reader& list) {
  std::vector<std::string> names;
  for (const Reader& item : list.items()) {
    if (item.text() != "*" && !is_aws_name(item.text()))
      item.refuse(R"(is not a name such as "s3" or "eu-west-1", or "*")");
    names.push_back(item.text());
  }
  if (names.empty()) list.refuse("is required for an AWS key");
  return names;
}

// The keys that say where in a request the secret goes.
void parse_places(const Reader& item, SecretGrant& grant) {
  for (const Reader& header : item["headers"].items())
    grant.headers.push_back(lower_case(header.parsed(require_header_name)));
  for (const Reader& name : item["query"].items()) {
    if (!is_word(name.text())) name.refuse("must be letters, digits, - and _");
    grant.query.push_back(name.text());
  }
  if (item["path"].present()) grant.path = item["path"].parsed(require_path_pattern);
  if (item["token_url"].present())
    grant.token_endpoint =
        item["token_url"].parsed([](const std::string& url) { return Traffic::from_url(url, "POST"); });
  if (!item["services"].present() && !item["regions"].present() && !item["allow_new_credentials"].present())
    return;
  if (!grant.headers.empty() || !grant.query.empty() || !grant.path.empty() || grant.token_endpoint)
    item["services"].refuse("is for an AWS key, which goes only into signatures");
  grant.aws = {parse_aws_names(item["services"]), parse_aws_names(item["regions"]),
               item["allow_new_credentials"].flag()};
}

SecretGrant parse_grant(const Reader& item) {
  item.allow_keys({"env", "name", "hosts", "headers", "query", "path", "prefix", "placeholder", "plain_http",
                   "token_url", "services", "regions", "allow_new_credentials"});
  SecretGrant grant{.variable = item["env"].text(),
                    .secret = item["name"].parsed(require_secret_reference),
                    .placeholder = item["placeholder"].text_or(""),
                    .plain_http = item["plain_http"].flag()};
  if (!is_word(grant.variable) || grant.variable.find('-') != std::string::npos)
    item["env"].refuse("is not a variable's name");
  if (item["prefix"].present() && !is_word(item["prefix"].text()))
    item["prefix"].refuse("must be letters, digits, - and _");
  if (item["placeholder"].present() && (!is_word(grant.placeholder) || grant.placeholder.size() < 16)) {
    item["placeholder"].refuse("must be 16 or more letters, digits, - and _");
  }
  for (const Reader& host : scope_items(item["hosts"])) {
    if (!is_preset(host)) grant.hosts.push_back(credential_host(host));
  }
  parse_places(item, grant);
  return grant;
}

Proxy parse_proxy(const Reader& item) {
  item.allow_keys({"address", "username", "password", "tls"});
  const auto address = Destination::parse(item["address"].text(), 1080);
  if (!address) item["address"].refuse("must be host:port");
  for (const char* key : {"username", "password"}) {
    if (item[key].text_or("").size() > 255) item[key].refuse("is over SOCKS5's limit of 255 bytes");
  }
  Proxy proxy{Proxy::Protocol::socks5, *address, item["username"].text_or(""),
              Secret(item["password"].text_or(""))};
  if (const Reader tls = item["tls"]; tls.present()) {
    tls.allow_keys({"server_name", "ca"});
    const Proxy::Tls& settings =
        proxy.tls.emplace(Proxy::Tls{tls["server_name"].text_or(""), tls["ca"].text_or("")});
    if (!settings.server_name.empty() && !parse_host(settings.server_name))
      tls["server_name"].refuse("is not a host");
    if (settings.ca_pem.size() > 8192) tls["ca"].refuse("is over 8192 bytes");
  }
  return proxy;
}

std::map<std::string, std::string> parse_identity_tokens(const Reader& table) {
  constexpr size_t kMaxTokens = 5;
  const auto is_reserved = [](char c) { return c == '{' || c == '}' || static_cast<unsigned char>(c) < ' '; };
  std::map<std::string, std::string> audiences;
  if (!table.present()) return audiences;
  for (const std::string& name : table.keys()) {
    if (name.empty() || name.size() > 128 || std::ranges::any_of(name, is_reserved))
      table.refuse("a token's name has 1 to 128 bytes, and no braces or control characters");
    table[name].allow_keys({"audience"});
    const std::string& audience = audiences[name] = table[name]["audience"].text();
    if (audience.empty() || audience.size() > 1024)
      table[name]["audience"].refuse("must have 1 to 1024 bytes");
  }
  if (audiences.size() > kMaxTokens) table.refuse("a sandbox can have at most 5 identity tokens");
  return audiences;
}

}  // namespace

std::string require_method(std::string_view typed) {
  if (!is_word(typed)) {
    throw Error(ErrorCode::invalid_argument,
                in_quotes(typed) + " is not an HTTP method; give each host a rule of its own");
  }
  std::string method(typed);
  std::ranges::transform(method, method.begin(), [](char c) { return static_cast<char>(std::toupper(c)); });
  return method;
}

std::string require_secret_name(std::string_view name) {
  if (!is_word(name) || name.size() > 128 || lower_case(name).starts_with("sec_")) {
    throw Error(ErrorCode::invalid_argument,
                "a secret's name is up to 128 letters, digits, - and _, and does not start with sec_");
  }
  return lower_case(name);
}

std::string require_secret_reference(std::string_view text) {
  const std::string_view prefix = text.starts_with(kRandomReferencePrefix) ? kRandomReferencePrefix : "";
  return std::string(prefix) + require_secret_name(text.substr(prefix.size()));
}

HostPattern require_host_pattern(std::string_view typed) {
  if (const auto pattern = HostPattern::parse(typed)) return *pattern;
  throw Error(ErrorCode::invalid_argument,
              in_quotes(typed) + " is not a host name, a *.suffix, an address or a range");
}

Range require_range(std::string_view typed) {
  if (const auto range = Range::parse(typed)) return *range;
  throw Error(ErrorCode::invalid_argument,
              in_quotes(typed) + " is not an address or a range; write it like 10.0.0.0/8");
}

std::string require_credential_host(std::string_view typed) {
  const RuleShorthand parts = RuleShorthand::parse(typed);
  if (parts.port || parts.path || !parts.methods.empty()) {
    throw Error(ErrorCode::invalid_argument,
                "a credential is for a whole host; put ports, methods and paths in an allow rule");
  }
  if (require_host_pattern(parts.host).is_every_name())
    throw Error(ErrorCode::invalid_argument, "a credential cannot be for every host");
  return lower_case(parts.host);
}

Rules rules_from(const json::value& sandbox, const OperatorLimits& limits, Time now) {
  Rules rules{parse_policy(sandbox), parse_policy(json::parse(limits.ceiling_json))};
  for (const std::string& text : limits.opened_ranges) rules.opened.push_back(require_range(text));
  rules.drop_lapsed_rules(now);
  return rules;
}

Policy parse_policy(const json::value& document) {
  const Reader root(&document, "");
  root.allow_keys({"default", "ask_timeout", "precedence", "allow", "deny", "headers", "secrets", "proxy",
                   "identity_tokens"});
  const size_t uncovered = root["default"].choice({"deny", "allow", "ask"});
  Policy policy{.allow_by_default = uncovered == 1,
                .allow_wins = root["precedence"].choice({"deny", "allow"}) == 1,
                .asks = uncovered == 2,
                .allow = parse_rules(root["allow"], Effect::allow),
                .deny = parse_rules(root["deny"], Effect::deny),
                .identity_tokens = parse_identity_tokens(root["identity_tokens"])};
  if (root["ask_timeout"].present()) policy.ask_timeout = root["ask_timeout"].parsed(require_ask_timeout);
  for (const Reader& item : root["headers"].items())
    policy.header_rules.push_back(parse_header_rule(item, policy));
  for (const Reader& item : root["secrets"].items()) policy.grants.push_back(parse_grant(item));
  if (root["proxy"].present()) policy.proxy = parse_proxy(root["proxy"]);
  return policy;
}

json::object parse_secret_flag(std::string_view text) {
  const auto [variable, rest] = split_once(text, '=');
  const auto [name, hosts] = split_once(rest, '@');
  if (variable.empty() || name.empty())
    throw Error(ErrorCode::invalid_argument, "write --secret as VARIABLE=NAME@HOST[,HOST]");
  json::object grant = {{"env", variable}, {"name", name}};
  if (rest.find('@') == std::string_view::npos) return grant;
  const auto list = split(hosts, ',');
  grant["hosts"] = json::array(list.begin(), list.end());
  return grant;
}

}  // namespace airlock::policy
