#include "client/policy_options.h"

#include "config/flag_values.h"
#include "policy/presets.h"

namespace airlock::client {

namespace json = boost::json;

bool PolicyOptions::grants(std::string_view variable) const {
  return std::ranges::any_of(
      secrets, [&](const std::string& each) { return split_once(each, '=').first == variable; });
}

json::object PolicyOptions::document() const {
  json::object document = file.empty() ? json::object() : read_toml(file, policy::parse_policy);
  const auto add = [&](const char* flag, const char* key, const json::value& item) {
    for_flag(flag, [&] { return policy::parse_policy(json::object{{key, item}}); });
    policy::list_at(document, key).push_back(item);
  };
  for (const std::string& rule : allow) add("--allow", "allow", json::value(valid_utf8(rule)));
  for (const std::string& rule : deny) add("--deny", "deny", json::value(valid_utf8(rule)));
  for (const std::string& grant : secrets)
    add("--secret", "secrets", policy::parse_secret_flag(valid_utf8(grant)));
  if (ask && document["default"] == "allow")
    throw Error(ErrorCode::invalid_argument,
                "--ask would never ask, because the policy's default is to allow");
  if (ask) document["default"] = "ask";
  return document;
}

}  // namespace airlock::client
