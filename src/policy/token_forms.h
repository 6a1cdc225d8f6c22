// Credentials that can be recognized by their form alone.
#pragma once

#include <string_view>
#include <vector>

namespace airlock::policy {

// The private keys, well-known services' tokens and URLs' passwords in `text`, as views of it: in order, and
// with no overlap. The time is linear in its size.
std::vector<std::string_view> find_tokens(std::string_view text);

}  // namespace airlock::policy
