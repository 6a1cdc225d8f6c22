// The figures that have a target. A part runs in a process of its own, so it appends each figure to a log
// that it inherits. The log becomes the summary of several runs, and the output of --json.
#pragma once

#include <boost/json.hpp>
#include <string>
#include <vector>

namespace airlock::bench {

enum class TargetDirection : bool { at_most, at_least };

// Call this before each run of a part.
void begin_part(std::string_view name);

// Records a figure, which is NaN if it was not measured. Returns text such as "(target 1.5 or less: met)".
std::string record_result(std::string_view name, double value, double target,
                          TargetDirection bound = TargetDirection::at_most);
// Records a figure, and prints it on a line of its own.
void print_ratio(std::string_view name, double ratio, double target,
                 TargetDirection bound = TargetDirection::at_most);

// One figure, over all runs.
struct BenchmarkResult {
  std::string part;
  std::string name;
  double target = 0;
  TargetDirection bound = TargetDirection::at_most;
  // One for each run that measured it, in the order of the runs.
  std::vector<double> values;
};

// In the order in which they were first recorded.
std::vector<BenchmarkResult> recorded_results();

void print_summary(const std::vector<BenchmarkResult>& results);
boost::json::array to_json(const std::vector<BenchmarkResult>& results);

}  // namespace airlock::bench
