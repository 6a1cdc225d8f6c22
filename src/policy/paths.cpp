#include "policy/paths.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace airlock::policy {
namespace {

std::string decode_where(std::string_view path, bool (*wanted)(int byte)) {
  std::string result;
  for (size_t at = 0; at < path.size(); ++at) {
    const bool escape = path[at] == '%' && at + 2 < path.size();
    auto byte = escape ? parse_number<std::uint8_t>(path.substr(at + 1, 2), 16) : std::nullopt;
    if (byte && !wanted(*byte)) byte.reset();
    result += byte ? static_cast<char>(*byte) : path[at];
    if (byte) at += 2;
  }
  return result;
}

// Normalizes as RFC 3986 and browsers do: %2e is a dot, but %2f is not a separator.
std::string with_unreserved_decoded(std::string_view path) {
  return decode_where(path, [](int byte) {
    return std::isalnum(byte) != 0 || byte == '-' || byte == '.' || byte == '_' || byte == '~';
  });
}

std::string with_forward_slashes(std::string_view path) {
  std::string result(path);
  std::ranges::replace(result, '\\', '/');
  return result;
}

std::string without_parameters(std::string_view path) {
  std::string result;
  for (const std::string_view segment : split(path, '/'))
    result.append("/").append(split_once(segment, ';').first);
  return result.substr(1);
}

std::string with_single_slashes(std::string_view path) {
  std::string result;
  for (const char c : path) {
    if (c != '/' || !result.ends_with('/')) result += c;
  }
  return result;
}

// RFC 3986, section 5.2.4.
std::string without_dot_segments(std::string_view path) {
  std::string result;
  const auto segments = split(path, '/');
  for (size_t i = 1; i < segments.size(); ++i) {
    if (segments[i] == "..") result.resize(result.empty() ? 0 : result.rfind('/'));
    if (segments[i] != ".." && segments[i] != ".") {
      result.append("/").append(segments[i]);
    } else if (i + 1 == segments.size()) {
      result += '/';
    }
  }
  return result;
}

// After decoding, a careless server may see a query, a fragment or the end of a C string.
std::string cut_at_delimiter(std::string_view path) {
  return std::string(path.substr(0, path.find_first_of(std::string_view("?#\0", 3))));
}

// An interpretation applies any subset of these steps, in this order.
constexpr std::array kSteps = {with_unreserved_decoded, with_forward_slashes,
                               without_parameters,      with_single_slashes,
                               without_dot_segments,    decoded,
                               without_dot_segments,    decoded,
                               cut_at_delimiter,        with_forward_slashes,
                               without_parameters,      with_single_slashes,
                               without_dot_segments,    lower_case};

}  // namespace

std::string decoded(std::string_view path) {
  return decode_where(path, [](int) { return true; });
}

bool lies_under(std::string_view path, std::string_view prefix) {
  return path.starts_with(prefix) &&
         (prefix.ends_with('/') || path.size() == prefix.size() || path[prefix.size()] == '/');
}

bool is_regular_path(std::string_view path) {
  // No interpretation decodes more than three times.
  const std::string text = decoded(decoded(decoded(path)));
  return text.find_first_of(std::string_view("\\;?#\0", 5)) == std::string::npos &&
         without_dot_segments(with_single_slashes(text)) == text;
}

std::string plain_prefix_of(std::string_view path) {
  // Shorter than the paths in the egress log, so that a segment which the log has cut is never used.
  constexpr size_t kMaxBytes = 200;
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyz0123456789-._~@+:=";
  std::string prefix;
  if (!path.starts_with('/') || !is_regular_path(path)) return prefix;
  for (const std::string_view segment : split(path.substr(1), '/')) {
    if (segment.empty() || lower_case(segment).find_first_not_of(kPlain) != std::string::npos ||
        prefix.size() + segment.size() >= kMaxBytes)
      break;
    prefix.append("/").append(segment);
  }
  return prefix;
}

std::set<std::vector<bool>> match_every_reading(const std::string& path,
                                                const std::vector<std::string>& prefixes) {
  if (prefixes.empty()) return {{}};
  // Each list has the prefixes and then the path, all interpreted the same way.
  std::vector<std::string> as_written = prefixes;
  as_written.push_back(path);
  std::set<std::vector<std::string>> readings = {as_written};
  for (const auto step : kSteps) {
    for (std::vector<std::string> reading : std::set(readings)) {
      std::ranges::transform(reading, reading.begin(), step);
      readings.insert(std::move(reading));
    }
  }
  std::set<std::vector<bool>> matches;
  for (const auto& reading : readings) {
    std::vector<bool> under(prefixes.size());
    for (size_t i = 0; i < prefixes.size(); ++i) under[i] = lies_under(reading.back(), reading[i]);
    matches.insert(std::move(under));
  }
  return matches;
}

}  // namespace airlock::policy
