#include "gateway/credentials/header_rule.h"

#include <algorithm>

#include "base/text.h"

namespace airlock::gateway {
namespace {

std::string fill_in(CredentialsUsed& credentials, const policy::HeaderValue& value) {
  std::string text = value.literals.at(0).reveal();
  for (size_t i = 0; i < value.secrets.size(); ++i)
    text += credentials.value_of(value.secrets[i]) + value.literals.at(i + 1).reveal();
  return text;
}

// A literal value counts as a credential if its header's name suggests that, or if the value is long. Masking
// a word such as "production" would damage responses and protect nothing.
void hide_literal(Redactor& redactor, const std::string& name, const Secret& value) {
  constexpr size_t kShortestKey = 8;
  constexpr size_t kShortestUnnamedKey = 16;
  const std::string lower = lower_case(name);
  if (lower.starts_with("accept") || lower.starts_with("content-") || lower == "user-agent") return;
  const bool named =
      std::ranges::any_of(std::array{"auth", "key", "token", "secret", "cookie", "pass", "credential"},
                          [&](const char* word) { return lower.find(word) != std::string::npos; });
  const std::string_view key =
      lower == "authorization" ? split_once(value.reveal(), ' ').second : std::string_view();
  if (key.size() >= kShortestKey) return redactor.hide(Secret(std::string(key)));
  if (value.reveal().size() >= (named ? kShortestKey : kShortestUnnamedKey)) redactor.hide(value);
}

}  // namespace

void apply_header_rule(CredentialsUsed& credentials, const policy::HeaderRule& rule, http::Headers& headers) {
  for (const auto& [name, value] : rule.headers) headers.add(name, fill_in(credentials, value));
}

void hide_literal_values(const policy::HeaderRule& rule, Redactor& redactor) {
  for (const auto& [name, value] : rule.headers) {
    if (value.secrets.empty()) hide_literal(redactor, name, value.literals.at(0));
  }
}

}  // namespace airlock::gateway
