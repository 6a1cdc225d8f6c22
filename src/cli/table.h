// What the commands print: tables for people, and JSON for scripts. No text in either can drive a terminal.
#pragma once

#include <boost/json.hpp>
#include <functional>

namespace airlock::cli {

enum class AsJson : bool { no, yes };

using Row = std::vector<std::string>;

// A field as text. A list is joined by commas, and null is a dash.
std::string cell(const boost::json::value& object, std::string_view name);
// To the second.
std::string time_cell(const boost::json::value& object, std::string_view name);
std::string size_text(std::uint64_t bytes);

// As printable(), for text whose line feeds are meant.
std::string printable_lines(std::string_view text);
// On standard error, after the program's name. It does not throw if the terminal has gone.
void print_error(std::string_view message);
void print_line(std::string_view line);
// Serialized JSON, with each control character escaped.
std::string escaped_json(const std::string& serialized);
// Likewise, on one line.
std::string json_line(const boost::json::value& value);
// Indented.
void print_json(const boost::json::value& value);
void print_list(const boost::json::array& items, AsJson as_json, const Row& headings,
                const std::function<Row(const boost::json::value&)>& row_of);

}  // namespace airlock::cli
