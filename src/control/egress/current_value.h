#pragma once

#include "base/clock.h"
#include "base/secret.h"

namespace airlock::control {

// Whether to contact the source of a value that is due, which may take long. Otherwise the last result
// stands.
enum class Renewal : bool { skip, if_due };

// What a gateway gets for a secret whose value changes by itself.
struct CurrentValue {
  // Empty if there is no valid value. `failure` then says why.
  Secret value;
  // It may still be valid, so the gateway masks it.
  Secret earlier_value;
  std::string failure;
  // When to ask again.
  Time refresh_at;
};

}  // namespace airlock::control
