// Header rules. The policy names headers that the gateway sets on every request to a host. Their values can
// be literal text, stored secrets or both. The guest sends nothing and learns nothing.
#pragma once

#include "gateway/credentials/credentials_used.h"

namespace airlock::gateway {

// Adds the rule's headers, with their secrets filled in.
void apply_header_rule(CredentialsUsed& credentials, const policy::HeaderRule& rule, http::Headers& headers);
// Has the redactor mask the rule's literal values that look like credentials.
void hide_literal_values(const policy::HeaderRule& rule, Redactor& redactor);

}  // namespace airlock::gateway
