// A placeholder in a URL. It is swapped only in the place that its grant names, since an origin may store or
// publish any other part of a URL.
#pragma once

#include "gateway/credentials/credentials_used.h"

namespace airlock::gateway {

// Returns true if the target now holds one of the gateway's credentials.
bool swap_placeholders_in_target(CredentialsUsed& credentials, std::string& target);

}  // namespace airlock::gateway
