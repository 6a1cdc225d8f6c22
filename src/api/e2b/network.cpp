#include "api/e2b/network.h"

#include "api/e2b/ingress_settings.h"
#include "api/e2b/sandboxes.h"
#include "policy/presets.h"
#include "policy/redacted.h"

namespace airlock::api::e2b {
namespace {

constexpr std::string_view kEverything = "0.0.0.0/0";
constexpr std::array<std::string_view, 4> kEgressFields = {"allowOut", "denyOut", "rules", "egressProxy"};

json::array header_rules_from(const JsonFields& rules) {
  json::array header_rules;
  for (const std::string& host : rules.names()) {
    json::object headers;
    for (const JsonFields& rule : rules.objects(host)) {
      for (const auto& [name, value] : rule.object("transform").variables("headers")) headers[name] = value;
    }
    header_rules.push_back(json::object{{"host", lower_case(host)}, {"set", std::move(headers)}});
  }
  return header_rules;
}

json::object proxy_from(const JsonFields& proxy) {
  json::object converted = {{"address", proxy.required_text("address")},
                            {"username", proxy.text("username").value_or("")},
                            {"password", proxy.text("password").value_or("")}};
  const JsonFields tls = proxy.object("tls");
  if (tls.flag("enabled") == true) {
    converted["tls"] = {{"server_name", tls.text("serverName").value_or("")},
                        {"ca", tls.text("caCert").value_or("")}};
  } else if (tls.asks_for("serverName") || tls.asks_for("caCert")) {
    tls.refuse("enabled", "must be true for the other settings to apply");
  }
  return converted;
}

json::object describe_proxy(json::object proxy) {
  const JsonFields tls = JsonFields(proxy).object("tls");
  if (proxy["tls"].is_null()) {
    proxy.erase("tls");
  } else {
    proxy["tls"] = {{"enabled", true}};
    if (tls.asks_for("server_name"))
      proxy["tls"].as_object()["serverName"] = tls.required_text("server_name");
  }
  return proxy;
}

json::array hosts_of(const json::array& rules) {
  json::array texts;
  for (const json::value& rule : rules) texts.push_back(rule.is_string() ? rule : rule.at("host"));
  return texts;
}

}  // namespace

json::object policy_from(const JsonFields& body, const JsonFields& network) {
  if (network.asks_for("dnsServers") && network.texts("dnsServers") != std::vector<std::string>{"8.8.8.8"}) {
    network.refuse("dnsServers",
                   "is not supported: the gateway answers every DNS query itself, because queries to another "
                   "server could carry data out");
  }
  if (const json::value* own = body.find("policy")) {
    if (!own->is_object()) body.refuse("policy", "must be an object");
    for (const std::string_view name : kEgressFields) {
      if (network.asks_for(name)) network.refuse(name, "cannot be given beside 'policy'");
    }
    for (const JsonFields* fields : {&body, &network}) {
      if (fields->flag("allow_internet_access") == false)
        fields->refuse("allow_internet_access", "cannot be given beside 'policy'");
    }
    return own->get_object();
  }
  bool closed = body.flag("allow_internet_access") == false || network.flag("allow_internet_access") == false;
  const auto denied = network.texts("denyOut");
  for (const std::string& text : denied) {
    const auto range = policy::Range::parse(text);
    if (!range) network.refuse("denyOut", "takes addresses and ranges only, not " + in_quotes(text));
    closed = closed || (range->is_everything() && range->contains(policy::Address::v4(0)));
  }
  const auto allowed = network.texts("allowOut");
  const bool has_names =
      std::ranges::any_of(allowed, [](const std::string& text) { return !policy::Range::parse(text); });
  if (has_names && !closed)
    network.refuse("allowOut",
                   fmt::format("has a name, which needs {} in denyOut to mean anything", kEverything));

  const bool all_allowed = std::ranges::count(allowed, kEverything) > 0;
  json::object document = {{"default", closed && !all_allowed ? "deny" : "allow"},
                           {"precedence", "allow"},
                           {"allow", json::value_from(allowed)},
                           {"deny", json::value_from(denied)},
                           {"headers", header_rules_from(network.object("rules"))}};
  if (network.asks_for("egressProxy")) document["proxy"] = proxy_from(network.object("egressProxy"));
  return document;
}

void describe_network(json::object resolved, json::object& details) {
  resolved = policy::redacted(std::move(resolved));
  json::object network;
  const json::array denied = hosts_of(policy::list_at(resolved, "deny"));
  const json::array allowed = hosts_of(policy::list_at(resolved, "allow"));
  if (!allowed.empty()) network["allowOut"] = allowed;
  if (!denied.empty()) network["denyOut"] = denied;
  json::object rules;
  for (const json::value& rule : policy::list_at(resolved, "headers")) {
    const json::object transform = {{"headers", rule.at("set")}};
    rules[rule.at("host").as_string()] = json::array(1, json::object{{"transform", transform}});
  }
  if (!rules.empty()) network["rules"] = std::move(rules);
  if (resolved["proxy"].is_object()) network["egressProxy"] = describe_proxy(resolved["proxy"].get_object());
  details["network"] = std::move(network);
  details["allowInternetAccess"] = resolved["default"] == "allow" || !allowed.empty();
}

Task<> put_network(Call& call) {
  const JsonFields body = co_await call.read_fields();
  for (const std::string_view name : kIngressFields) {
    if (body.find(name) != nullptr) body.refuse(name, "is chosen at create, and stays as it is");
  }
  co_await call.control.egress.set_policy(call.tenant(), sandbox_in_path(call), policy_from(body, body));
  co_await call.exchange.respond({204});
}

Task<> get_egress_log(Call& call) {
  const std::string text = call.target.parameter("after").value_or("0");
  const auto after = parse_number<std::int64_t>(text);
  if (!after) throw Error(ErrorCode::invalid_argument, in_quotes(text) + " is not a valid value for 'after'");
  auto log = co_await call.control.egress.egress_log(call.tenant(), sandbox_in_path(call), *after);
  co_await call.reply(json::object{{"records", std::move(log.records)}, {"running", log.running}});
}

}  // namespace airlock::api::e2b
