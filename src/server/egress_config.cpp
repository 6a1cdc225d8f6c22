#include "server/egress_config.h"

#include <fmt/format.h>

#include "async/tcp.h"
#include "base/files.h"
#include "base/text.h"
#include "config/flag_values.h"
#include "net/http/request_target.h"
#include "net/tls/openssl.h"
#include "policy/toml.h"

namespace airlock::server {
namespace {

namespace json = boost::json;

std::string dns_server(const std::string& text) {
  const auto bare = policy::Address::parse(text);
  const auto server = bare ? policy::Destination{*bare, 53} : policy::Destination::parse(text, 53);
  if (!server || !std::holds_alternative<policy::Address>(server->host)) {
    throw Error(ErrorCode::invalid_argument,
                in_quotes(text) + " is not an address; write it like 10.0.0.2 or 10.0.0.2:5353");
  }
  return server->text();
}

// The errors never quote the URL, which may hold a password.
egress::Proxy proxy_from(std::string_view url) {
  const size_t mark = url.find("://");
  const std::string scheme = lower_case(url.substr(0, mark));
  if (mark == std::string_view::npos || (scheme != "http" && scheme != "socks5" && scheme != "socks5h")) {
    throw Error(ErrorCode::invalid_argument, "the URL must start with http:// or socks5://");
  }
  std::string_view rest = url.substr(mark + 3);
  if (rest.ends_with('/')) rest.remove_suffix(1);
  egress::Proxy proxy;
  proxy.set_socks5(scheme != "http");
  if (const size_t at = rest.rfind('@'); at != std::string_view::npos) {
    const auto [username, password] = split_once(rest.substr(0, at), ':');
    try {
      proxy.set_username(http::percent_decode_strictly(username));
      proxy.set_password(http::percent_decode_strictly(password));
    } catch (const Error&) {
      throw Error(ErrorCode::invalid_argument, "write a % in the user name or the password as %25");
    }
    rest.remove_prefix(at + 1);
  }
  if (proxy.socks5() && std::max(proxy.username().size(), proxy.password().size()) > 255) {
    throw Error(ErrorCode::invalid_argument, "SOCKS5 takes a user name and a password of at most 255 bytes");
  }
  const auto address = policy::Destination::parse(rest, proxy.socks5() ? 1080 : 80);
  if (!address) throw Error(ErrorCode::invalid_argument, "the URL must end in host:port");
  proxy.set_address(address->text());
  return proxy;
}

// As in NO_PROXY, a name covers the names below it too.
void add_bypass(egress::Proxy& proxy, std::string_view list) {
  for (const std::string_view item : split(list, ',')) {
    std::string host(trim(item));
    if (host.starts_with('.')) host.erase(0, 1);
    if (host.empty()) continue;
    const bool plain_name = !policy::require_host_pattern(host).names_addresses() && !host.starts_with('*');
    if (plain_name) proxy.add_bypass("*." + host);
    proxy.add_bypass(host);
  }
}

std::string ceiling_from(const std::string& file, const policy::Presets& presets) {
  json::object ceiling = read_toml(file, [](const json::value& document) {
    if (policy::parse_policy(document).asks)
      throw policy::DocumentError("default", "a ceiling only allows and denies");
    for (const char* key : {"headers", "secrets", "proxy", "identity_tokens"}) {
      if (document.as_object().contains(key))
        throw policy::DocumentError(key, "a ceiling only allows and denies");
    }
  });
  if (presets.at("packages").empty() && policy::presets_in(ceiling).contains("packages")) {
    throw Error(ErrorCode::invalid_argument,
                "@packages is each template's own word, so it cannot bound them; name the hosts");
  }
  policy::expand_presets(ceiling, presets);
  return serialize(ceiling);
}

std::pair<std::string, std::string> mirror_from(std::string_view text) {
  const auto [client, url] = split_once(text, '=');
  if (client != "pip" && client != "npm" && client != "apt" && client != "apt-security") {
    throw Error(ErrorCode::invalid_argument, "write it as pip=URL, npm=URL, apt=URL or apt-security=URL");
  }
  if (url.find('@') != std::string_view::npos) {
    throw Error(ErrorCode::invalid_argument,
                "the URL goes into every guest, so it cannot hold a password; use a header rule");
  }
  const bool web = url.starts_with("http://") || url.starts_with("https://");
  if (!web || !policy::Destination::parse(split(url, '/').at(2), 443) || printable(url) != url ||
      url.find(' ') != std::string_view::npos) {
    throw Error(ErrorCode::invalid_argument, in_quotes(url) + " is not an http:// or https:// URL");
  }
  return {std::string(client), std::string(url)};
}

// Adds the hosts that one of the operator's policies allows by their exact names.
void add_operator_hosts(egress::Settings& settings, const json::value& document) {
  if (!settings.has_proxy()) return;
  for (const policy::Rule& rule : policy::parse_policy(document).allow) {
    if (const auto name = rule.host.exact_name()) settings.mutable_proxy()->add_operator_hosts(name->text());
  }
}

}  // namespace

EgressOptions EgressOptions::from(const EgressFlags& flags) {
  EgressOptions options{.presets = policy::builtin_presets()};
  egress::Settings& settings = options.settings;
  settings.set_version(egress::VERSION);
  settings.set_max_flows(flags.max_flows);
  settings.set_max_dns_per_second(flags.max_dns_rate);
  settings.set_max_bytes_per_second(flags.max_bandwidth_mib * kMiB);
  for (const std::string& text : flags.dns)
    settings.add_dns_servers(for_flag("--dns", [&] { return dns_server(text); }));
  for (const std::string& text : flags.allow_private) {
    for_flag("--allow-private", [&] { return policy::require_range(text); });
    settings.add_opened_ranges(text);
  }
  for (const std::string& file : flags.upstream_ca) {
    for_flag("--upstream-ca " + printable(file), [&] { return tls::parse_certificate(read_file(file)); });
    // Only the certificates are copied: guests are given these, and the file may hold a key too.
    for (const auto& certificate : tls::parse_certificates(read_file(file)))
      settings.mutable_upstream_ca_pem()->append(tls::pem_of(certificate.get()));
  }
  if (!flags.upstream_proxy.empty()) {
    *settings.mutable_proxy() =
        for_flag("--upstream-proxy", [&] { return proxy_from(flags.upstream_proxy); });
    settings.mutable_proxy()->set_resolve_first(flags.resolve_before_proxy);
    for (const std::string& list : flags.no_proxy)
      for_flag("--no-proxy", [&] { add_bypass(*settings.mutable_proxy(), list); });
  } else if (!flags.no_proxy.empty() || flags.resolve_before_proxy) {
    throw Error(ErrorCode::invalid_argument, "--no-proxy and --resolve-before-proxy need --upstream-proxy");
  }
  if (!flags.presets.empty()) {
    for (auto& [name, rules] : policy::parse_presets(read_toml(flags.presets, policy::parse_presets))) {
      add_operator_hosts(settings, json::object{{"allow", rules}});
      options.presets[name] = std::move(rules);
    }
  }
  settings.set_ceiling_json(flags.ceiling.empty() ? R"({"default":"allow"})" : for_flag("--ceiling", [&] {
    return ceiling_from(flags.ceiling, options.presets);
  }));
  for (const std::string& text : flags.mirrors) {
    auto [client, url] = for_flag("--mirror", [&] { return mirror_from(text); });
    const auto mirror = policy::Destination::parse(split(url, '/').at(2), 443);
    if (mirror && settings.has_proxy()) settings.mutable_proxy()->add_operator_hosts(text_of(mirror->host));
    options.mirrors[client] = std::move(url);
  }
  add_operator_hosts(settings, json::parse(settings.ceiling_json()));
  return options;
}

}  // namespace airlock::server
