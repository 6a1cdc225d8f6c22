// Reads a secret's value from Vault or OpenBao, from AWS Secrets Manager, or from a file.
#pragma once

#include <memory>

#include "base/secret.h"
#include "secret_sources/config.h"

namespace airlock::blob {
class CredentialCache;
}

namespace airlock::secret_sources {

class Fetcher {
 public:
  // Contacts nothing yet. Throws if AWS is configured, and the environment has no credentials for it.
  explicit Fetcher(Config config);
  ~Fetcher();

  [[nodiscard]] const Config& config() const { return config_; }
  // Blocks, and is thread-safe. Tries once. A guest may see the error, so it holds nothing of a reply but its
  // status.
  [[nodiscard]] Secret fetch(const Reference& reference) const;

 private:
  [[nodiscard]] std::string from_vault(const Reference& reference) const;
  [[nodiscard]] std::string from_aws(const Reference& reference) const;

  Config config_;
  std::unique_ptr<blob::CredentialCache> aws_credentials_;
};

}  // namespace airlock::secret_sources
