#include "secret_sources/config.h"

#include <algorithm>

#include "base/text.h"
#include "policy/paths.h"
#include "policy/reader.h"

namespace airlock::secret_sources {
namespace {

using policy::Reader;

std::string require_url(std::string url) {
  if (!url.starts_with("https://") && !url.starts_with("http://"))
    throw Error(ErrorCode::invalid_argument, "must start with https:// or http://");
  if (url.ends_with('/')) url.pop_back();
  return url;
}

std::chrono::milliseconds require_period(std::string_view text) {
  if (const auto period = parse_duration(text);
      period && *period >= std::chrono::seconds(1) && *period <= std::chrono::days(1))
    return *period;
  throw Error(ErrorCode::invalid_argument, in_quotes(text) + " is not a time from 1s to 1d");
}

Reference parse_prefix(const Reader& item, const Config& config) {
  Reference prefix = item.parsed(Reference::parse);
  if (!prefix.field.empty()) item.refuse("is a prefix, and cannot name a field");
  if (prefix.source == Reference::Source::vault && config.vault_url.empty())
    item.refuse("needs the table [vault]");
  if (prefix.source == Reference::Source::aws && config.aws_region.empty())
    item.refuse("needs the table [aws]");
  return prefix;
}

}  // namespace

Reference Reference::parse(std::string_view text) {
  constexpr std::array<std::string_view, 3> kSources = {"vault", "aws", "file"};
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyz0123456789/_+=.@-";
  const auto [source, rest] = split_once(text, ':');
  const auto [path, field] = split_once(rest, '#');
  const auto* known = std::ranges::find(kSources, source);
  // The text is not quoted, because it may be a credential that was pasted by mistake.
  if (known == kSources.end() || path.empty() || path.size() > 1024 ||
      lower_case(path).find_first_not_of(kPlain) != std::string::npos ||
      path.starts_with('/') != (source == "file") ||
      !policy::is_regular_path(path.starts_with('/') ? std::string(path) : "/" + std::string(path))) {
    throw Error(ErrorCode::invalid_argument,
                "a reference is vault:PATH#FIELD, aws:NAME or file:/PATH, whose path has no . or .. and only "
                "letters, digits and /_+=.@-");
  }
  return {static_cast<Source>(known - kSources.begin()), std::string(path), std::string(field)};
}

Config Config::parse(const boost::json::value& document) {
  const Reader root(&document, "");
  root.allow_keys({"refresh", "vault", "aws", "tenants"});
  Config config;
  if (root["refresh"].present()) config.refresh = root["refresh"].parsed(require_period);
  if (const Reader vault = root["vault"]; vault.present()) {
    vault.allow_keys({"url", "token_file", "ca_file"});
    config.vault_url = vault["url"].parsed(require_url);
    config.vault_token_file = vault["token_file"].text();
    config.vault_ca_file = vault["ca_file"].text_or("");
  }
  if (const Reader aws = root["aws"]; aws.present()) {
    aws.allow_keys({"region", "endpoint"});
    config.aws_region = aws["region"].text();
    config.aws_endpoint = aws["endpoint"].present()
                              ? aws["endpoint"].parsed(require_url)
                              : "https://secretsmanager." + config.aws_region + ".amazonaws.com";
  }
  for (const std::string& tenant : root["tenants"].keys()) {
    for (const Reader& item : root["tenants"][tenant].items())
      config.prefixes_by_tenant[tenant].push_back(parse_prefix(item, config));
  }
  return config;
}

void Config::require_allowed(const std::string& tenant, const Reference& reference) const {
  const auto covers = [&](const Reference& prefix) {
    return prefix.source == reference.source && policy::lies_under(reference.path, prefix.path);
  };
  const auto found = prefixes_by_tenant.find(tenant);
  if (found == prefixes_by_tenant.end() || std::ranges::none_of(found->second, covers)) {
    throw Error(ErrorCode::permission_denied,
                "the operator's --secret-sources does not let this tenant read " + in_quotes(reference.path));
  }
}

}  // namespace airlock::secret_sources
