// Servers interpret paths differently. Some decode once or twice, resolve dot segments before or after that,
// merge slashes, treat a backslash as a slash, drop ;parameters, or ignore case. A rule must hold under every
// interpretation.
#pragma once

#include <set>
#include <string>
#include <vector>

namespace airlock::policy {

// For each interpretation of `path`, returns which prefixes it falls under, comparing whole segments.
// Identical results are listed once.
std::set<std::vector<bool>> match_every_reading(const std::string& path,
                                                const std::vector<std::string>& prefixes);

// Leaves a malformed escape as it is.
std::string decoded(std::string_view path);

// Compares whole segments, as they are written.
bool lies_under(std::string_view path, std::string_view prefix);

// Whether all interpretations of the path have its segments in the same places. Matching such a path is
// cheap.
bool is_regular_path(std::string_view path);
// The leading segments that a rule can name, and that the path is under in every interpretation. It has no
// trailing slash, and may be empty.
std::string plain_prefix_of(std::string_view path);

}  // namespace airlock::policy
