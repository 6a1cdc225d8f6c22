// Renews the access tokens of OAuth secrets, GitHub Apps and Google service accounts.
//
// The present token is kept inside the secret's encrypted value, so all sandboxes and all replicas share it.
// A server takes a lease there before it asks the token endpoint, so there is one renewal at a time. That
// matters for a refresh token that can be used only once.
//
// A new token is used only after it has been stored, together with the refresh token that came with it. A
// result is dropped if the user has set the secret meanwhile.
#pragma once

#include "control/egress/outbound_http.h"
#include "control/egress/secrets.h"

namespace airlock::control {

class AccessTokens {
 public:
  AccessTokens(Secrets& secrets, OutboundHttp& outbound) : secrets_(secrets), outbound_(outbound) {}

  // Returns nothing if the secret is gone, or is now of another kind.
  Task<std::optional<CurrentValue>> current(TenantId tenant, std::string reference, Renewal renewal);

 private:
  Task<> renew(OpenedSecret secret, std::string lease);

  Secrets& secrets_;
  OutboundHttp& outbound_;
  async::KeyedMutex renewing_;
};

}  // namespace airlock::control
