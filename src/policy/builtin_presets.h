// What is known about the built-in presets besides their rules, which builtin_presets() returns.
#pragma once

#include <string_view>

namespace airlock::policy {

// Whether the built-in preset of that name reaches this host without the user's credential, as it does a CDN.
// The answer also holds for an operator's preset that replaces the built-in one and keeps the host.
bool is_anonymous_host(std::string_view preset, std::string_view host);

}  // namespace airlock::policy
