// Placeholder credentials. The guest holds a random placeholder in place of a stored secret, and sends it as
// it would the real key. The gateway swaps in the secret on the way to an allowed host.
#pragma once

#include "gateway/credentials/credentials_used.h"

namespace airlock::gateway {

// Replaces each placeholder that is granted for this host and header. Returns true if the header now holds
// the gateway's credentials and nothing else.
bool swap_placeholders(CredentialsUsed& credentials, http::Headers::Field& field);

// Whether an origin might take that header for a credential.
bool could_authenticate(const policy::Policy& policy, const std::string& lower_name);

}  // namespace airlock::gateway
