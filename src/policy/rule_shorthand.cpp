#include "policy/rule_shorthand.h"

#include "base/error.h"
#include "base/text.h"

namespace airlock::policy {

RuleShorthand RuleShorthand::parse(std::string_view text) {
  const auto refuse = [text](const std::string& why) {
    return Error(ErrorCode::invalid_argument, in_quotes(text) + " " + why);
  };
  const size_t slashes = text.find("//");
  if (text.find('@') < text.find('/', slashes == std::string_view::npos ? 0 : slashes + 2)) {
    // The error does not quote the text, which may contain a password.
    throw Error(ErrorCode::invalid_argument, "a rule cannot hold a user name or a password");
  }
  RuleShorthand rule;
  std::string_view rest = trim(text);
  if (const size_t space = rest.find_last_of(" \t"); space != std::string_view::npos) {
    for (const std::string_view method : split(rest.substr(0, space), ','))
      rule.methods.emplace_back(trim(method));
    rest.remove_prefix(space + 1);
  }
  if (const size_t mark = rest.find("://"); mark != std::string_view::npos) {
    const std::string scheme = lower_case(rest.substr(0, mark));
    rule.secure = scheme == "https" || scheme == "wss";
    rule.web = rule.secure || scheme == "http" || scheme == "ws";
    if (!rule.web) throw refuse("has a scheme other than http or https; for plain TCP write host:port");
    rest.remove_prefix(mark + 3);
  }
  if (rest.find_first_of("?#") != std::string_view::npos)
    throw refuse("has a query or a fragment, which no rule can match");

  // A range has a slash of its own, and IPv6 has colons.
  const size_t colon = rest.rfind(':');
  const bool range_with_port = !rule.web && colon != std::string_view::npos && rest.find('/') < colon &&
                               Range::parse(rest.substr(0, colon));
  if (!rule.web && Range::parse(rest)) {
    rule.host = rest;
    return rule;
  }
  if (const size_t slash = rest.find('/'); slash != std::string_view::npos && !range_with_port) {
    if (!rule.web && Address::parse(rest.substr(0, slash)) &&
        parse_number<unsigned>(rest.substr(slash + 1))) {
      throw refuse("has too long a prefix for a range");
    }
    if (slash + 1 < rest.size()) rule.path = rest.substr(slash);
    rest = rest.substr(0, slash);
  }
  if (const size_t mark = rest.rfind(':'); mark != std::string_view::npos && !rest.ends_with(']')) {
    rule.port = parse_number<std::uint16_t>(rest.substr(mark + 1));
    if (rule.port.value_or(0) == 0) throw refuse("needs a port from 1 to 65535 after its colon");
    rest = rest.substr(0, mark);
  }
  rule.host = rest.starts_with('[') && rest.ends_with(']') ? rest.substr(1, rest.size() - 2) : rest;
  return rule;
}

}  // namespace airlock::policy
