#include "policy/traffic.h"

#include "base/text.h"
#include "policy/document.h"
#include "policy/rule_shorthand.h"

namespace airlock::policy {

Traffic Traffic::from_url(std::string_view url, std::string_view method) {
  const std::string_view text = trim(url.substr(0, url.find_first_of("?#")));
  const RuleShorthand parts = RuleShorthand::parse(text);
  std::optional<Host> host = parse_host(parts.host);
  if (const auto name = Hostname::parse_typed(parts.host)) host = *name;
  if (!host || parts.methods.size() + (method.empty() ? 0 : 1) > 1) {
    throw Error(
        ErrorCode::invalid_argument,
        in_quotes(text) + " is not a URL; write it like https://example.com/path, or host:port for TCP");
  }
  if (!parts.methods.empty()) method = parts.methods.front();
  if (parts.port && !is_web_port(*parts.port) && !parts.web && !parts.path && method.empty())
    return {Protocol::tcp, {*host, *parts.port}};
  const bool is_plain = parts.web ? !parts.secure : parts.port == 80;
  return {is_plain ? Protocol::http : Protocol::https,
          {*host, parts.port.value_or(is_plain ? 80 : 443)},
          method.empty() ? "GET" : require_method(method),
          parts.path.value_or("/")};
}

}  // namespace airlock::policy
