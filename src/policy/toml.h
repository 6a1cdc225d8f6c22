#pragma once

#include <functional>

#include "policy/document.h"

namespace airlock::policy {

// Reads TOML as a document, and has `validate` look at it. Every error names the file, and the line where
// that is known.
json::object parse_toml(std::string_view text, const std::string& file_name,
                        const std::function<void(const json::value&)>& validate);

}  // namespace airlock::policy
