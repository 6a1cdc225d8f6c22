// From the events of a guest's interpreter to the lines that E2B's clients read.
#pragma once

#include <optional>
#include <string>

namespace airlock::api::e2b {

// Nothing once the cell is done.
std::optional<std::string> translate_event(std::string_view line);

std::string error_json(std::string_view name, std::string_view value, std::string_view traceback);

// Of valid JSON. The JS client decodes each chunk alone, and would corrupt a character that spans two.
std::string ascii_line(std::string_view text);

}  // namespace airlock::api::e2b
