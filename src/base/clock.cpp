#include "base/clock.h"

#include <date/date.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <sstream>

#include "base/text.h"

namespace airlock {

using std::chrono::microseconds;

namespace {

std::atomic<std::chrono::steady_clock::duration> clock_offset;

}  // namespace

Time now() {
  return std::chrono::floor<microseconds>(std::chrono::system_clock::now() + clock_offset.load());
}

Instant monotonic_now() { return std::chrono::steady_clock::now() + clock_offset.load(); }

void advance_clocks(std::chrono::steady_clock::duration by) { clock_offset = clock_offset.load() + by; }

// date::format() makes a stream for each call, which is a tenth of the time of a list of sandboxes.
std::string format_rfc3339(Time time) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(time - day);
  std::array<char, 64> text{};
  std::snprintf(text.data(), text.size(), "%04d-%02u-%02uT%02ld:%02ld:%02ld.%06ldZ",
                static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                static_cast<unsigned>(date.day()), clock.hours().count(), clock.minutes().count(),
                clock.seconds().count(), clock.subseconds().count());
  return text.data();
}

std::optional<Time> parse_rfc3339(std::string_view text) {
  const size_t zone_at = text.find_first_of("Z+-", text.find('T'));
  if (zone_at == std::string_view::npos) return std::nullopt;
  const std::string zone(text.substr(zone_at) == "Z" ? "+00:00" : text.substr(zone_at));
  // The library reads a fixed number of decimals, and RFC 3339 allows any number.
  const auto [whole, decimals] = split_once(text.substr(0, zone_at), '.');
  if (decimals.find_first_not_of("0123456789") != std::string_view::npos) return std::nullopt;
  const microseconds fraction(parse_number<int>((std::string(decimals) + "000000").substr(0, 6)).value_or(0));

  // The library's %S reads an uninitialized variable when the seconds are malformed.
  const size_t seconds_at = whole.rfind(':') + 1;
  const auto seconds = parse_number<unsigned>(whole.substr(seconds_at));
  if (!seconds || *seconds > 59) return std::nullopt;

  std::istringstream input(std::string(whole.substr(0, seconds_at)) + zone);
  date::sys_seconds time;
  input >> date::parse(zone.find(':') == std::string::npos ? "%FT%R:%z" : "%FT%R:%Ez", time);
  if (input.fail() || input.peek() != EOF) return std::nullopt;
  return time + std::chrono::seconds(*seconds) + fraction;
}

}  // namespace airlock
