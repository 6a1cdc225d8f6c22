// The places outside Airlock from which a secret's value may come, and which parts of them each tenant may
// name. docs/operations/secret-sources.md gives the file's format.
#pragma once

#include <boost/json.hpp>
#include <map>

#include "base/clock.h"

namespace airlock::secret_sources {

// "vault:secret/data/acme/openai#key", "aws:acme/openai" or "file:/run/secrets/acme/openai".
struct Reference {
  enum class Source : std::uint8_t { vault, aws, file };

  // Throws for anything that a source could read as another path than the one that was checked.
  static Reference parse(std::string_view text);

  Source source;
  std::string path;
  // The field of a JSON object. Empty for the whole value.
  std::string field;
};

struct Config {
  // Throws policy::DocumentError.
  static Config parse(const boost::json::value& document);

  // Throws ErrorCode::permission_denied unless the reference is under one of the tenant's prefixes.
  void require_allowed(const std::string& tenant, const Reference& reference) const;

  std::chrono::milliseconds refresh = std::chrono::minutes(1);
  std::string vault_url;
  // Read for each request, so that an agent can renew the token.
  std::string vault_token_file;
  std::string vault_ca_file;
  std::string aws_region;
  std::string aws_endpoint;
  std::map<std::string, std::vector<Reference>> prefixes_by_tenant;
};

}  // namespace airlock::secret_sources
