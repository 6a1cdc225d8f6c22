#pragma once

#include <functional>

#include "policy/document.h"

namespace airlock::policy {

// Parses TOML into a document, and passes it to `validate`. Every error names the file, and the line if that
// is known.
json::object parse_toml(std::string_view text, const std::string& file_name,
                        const std::function<void(const json::value&)>& validate);

// Omits nulls, which TOML lacks, and empty lists.
std::string format_toml(const json::object& document);

}  // namespace airlock::policy
