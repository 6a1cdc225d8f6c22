// Secrets whose stored value is only a reference to Vault, AWS Secrets Manager or a file. The real value is
// kept in memory alone, for one refresh period. If its source then fails, there is no value.
#pragma once

#include "async/condition.h"
#include "control/egress/current_value.h"
#include "control/tenancy/tenants.h"
#include "secret_sources/fetcher.h"

namespace airlock::control {

class ExternalSecrets {
 public:
  ExternalSecrets(secret_sources::Config config, const Tenants& tenants)
      : fetcher_(std::move(config)), tenants_(tenants) {}

  // Throws if the reference is malformed, or is not one that the tenant may use.
  void require_allowed(const TenantId& tenant, const Secret& reference) const;
  // Checks that again, since the operator's file may have changed.
  // A value that has never been read is read whatever `renewal` says.
  Task<CurrentValue> current(TenantId tenant, Secret reference, Renewal renewal);

 private:
  secret_sources::Fetcher fetcher_;
  const Tenants& tenants_;
  std::map<std::string, CurrentValue> by_reference_;
  async::KeyedMutex fetching_;
  // A source that hangs must not hold up the threads that other work shares. Made at its first use.
  std::optional<async::ThreadPool> threads_;
};

}  // namespace airlock::control
