// Step 3 of the request pipeline: adds the sandbox's credentials. Each kind has a file in
// gateway/credentials.
//
// This is safe only because the request's destination is the host that the guest named in both SNI and Host,
// and is the name that the origin's certificate will be verified against.
#pragma once

#include "gateway/credentials/credentials_used.h"
#include "gateway/filters/normalize.h"

namespace airlock::gateway {

// Returns a copy of the request with placeholders swapped and header rules applied. Throws Refused if a
// secret is missing or bound to other hosts. If the decision requires a credential, it also throws unless the
// request carries one of the gateway's and no other.
Task<http::Request> add_credentials(CredentialsUsed& credentials, const NormalizedRequest& normalized,
                                    GuestRequest& guest, const Decision& decision);

}  // namespace airlock::gateway
