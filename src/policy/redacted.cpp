#include "policy/redacted.h"

#include <fmt/format.h>

#include "base/text.h"
#include "policy/edit.h"
#include "policy/presets.h"

namespace airlock::policy {
namespace {

// A literal header value may be a credential. A value that only refers to a secret is safe to show.
bool only_refers_to_a_secret(std::string_view value) {
  const std::string_view last_word = value.substr(value.rfind(' ') + 1);
  const bool reference = last_word.starts_with("${e2b.") && last_word.find('}') == last_word.size() - 1;
  const std::string_view scheme = trim(value.substr(0, value.size() - last_word.size()));
  // A random reference is itself kept from those who only read.
  const bool is_random = last_word.starts_with(fmt::format("${{e2b.secrets.{}", kRandomReferencePrefix));
  return reference && !is_random &&
         (scheme.empty() || scheme == "Bearer" || scheme == "Basic" || scheme == "token");
}

}  // namespace

boost::json::object redacted(boost::json::object resolved) {
  remove_lapsed_rules(resolved, now());
  for (boost::json::value& rule : list_at(resolved, "headers")) {
    for (auto& field : rule.at("set").as_object()) {
      if (!only_refers_to_a_secret(field.value().as_string())) field.value() = "[redacted]";
    }
  }
  for (boost::json::value& grant : list_at(resolved, "secrets")) {
    if (grant.at("name").as_string().starts_with(kRandomReferencePrefix)) grant.at("name") = "[redacted]";
  }
  if (resolved.contains("proxy") && resolved["proxy"].is_object())
    resolved["proxy"].get_object().erase("password");
  return resolved;
}

}  // namespace airlock::policy
