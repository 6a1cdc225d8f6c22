#include "bench/results.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace airlock::bench {
namespace {

namespace json = boost::json;

struct ResultLog {
  // Lines of JSON. Forked processes share the file's offset.
  Fd file{check(::memfd_create("results", MFD_CLOEXEC), "create the log of results")};
  std::string part;
};

ResultLog& result_log() {
  static ResultLog log;
  return log;
}

bool is_met(double value, double target, TargetDirection bound) {
  return bound == TargetDirection::at_most ? value <= target : value >= target;
}

std::string format_target(double value, double target, TargetDirection bound) {
  return fmt::format("(target {:g} or {}: {})", target, bound == TargetDirection::at_most ? "less" : "more",
                     is_met(value, target, bound) ? "met"
                     : std::isnan(value)          ? "NOT MEASURED"
                                                  : "MISSED");
}

// Of the two middle values of an even number of runs, this is the worse.
double median_of(BenchmarkResult result) {
  if (result.values.empty()) return NAN;
  std::ranges::sort(result.values);
  if (result.bound == TargetDirection::at_least) std::ranges::reverse(result.values);
  return result.values[result.values.size() / 2];
}

std::string format_value(double value) {
  return std::isnan(value) ? "-" : fmt::format("{:.{}f}", value, std::abs(value) < 0.1 ? 3 : 2);
}

}  // namespace

void begin_part(std::string_view name) { result_log().part = name; }

std::string record_result(std::string_view name, double value, double target, TargetDirection bound) {
  json::object line = {{"part", result_log().part},
                       {"name", name},
                       {"target", target},
                       {"is_minimum", bound == TargetDirection::at_least}};
  if (std::isfinite(value)) line["value"] = value;
  write_all(result_log().file.get(), serialize(line) + "\n", "record a result");
  return format_target(value, target, bound);
}

void print_ratio(std::string_view name, double ratio, double target, TargetDirection bound) {
  fmt::print("{:<42}{:>6}  {}\n", name, format_value(ratio), record_result(name, ratio, target, bound));
}

std::vector<BenchmarkResult> recorded_results() {
  std::vector<BenchmarkResult> results;
  const std::string lines = read_file(result_log().file.proc_path());
  for (const std::string_view text : split(lines, '\n')) {
    if (text.empty()) continue;
    const json::object line = json::parse(text).as_object();
    const BenchmarkResult read{.part = json::value_to<std::string>(line.at("part")),
                               .name = json::value_to<std::string>(line.at("name")),
                               .target = line.at("target").to_number<double>(),
                               .bound = TargetDirection{line.at("is_minimum").as_bool()}};
    auto known = std::ranges::find_if(results, [&](const BenchmarkResult& each) {
      return each.part == read.part && each.name == read.name;
    });
    if (known == results.end()) known = results.insert(known, read);
    if (const json::value* value = line.if_contains("value"))
      known->values.push_back(value->to_number<double>());
  }
  return results;
}

void print_summary(const std::vector<BenchmarkResult>& results) {
  fmt::print("{:<12}{:<42}{:>5}{:>8}{:>8}{:>8}\n", "", "", "runs", "median", "least", "most");
  for (const BenchmarkResult& each : results) {
    const double median = median_of(each);
    const auto [least, most] =
        each.values.empty() ? std::ranges::minmax_result<double>{NAN, NAN} : std::ranges::minmax(each.values);
    fmt::print("{:<12}{:<42}{:>5}{:>8}{:>8}{:>8}  {}\n", each.part, each.name, each.values.size(),
               format_value(median), format_value(least), format_value(most),
               format_target(median, each.target, each.bound));
  }
}

json::array to_json(const std::vector<BenchmarkResult>& results) {
  json::array all;
  for (const BenchmarkResult& each : results) {
    json::object entry = {{"part", each.part},
                          {"name", each.name},
                          {each.bound == TargetDirection::at_most ? "at_most" : "at_least", each.target},
                          {"values", json::value_from(each.values)},
                          {"median", nullptr},
                          {"met", nullptr}};
    if (!each.values.empty()) {
      entry["median"] = median_of(each);
      entry["met"] = is_met(median_of(each), each.target, each.bound);
    }
    all.emplace_back(std::move(entry));
  }
  return all;
}

}  // namespace airlock::bench
