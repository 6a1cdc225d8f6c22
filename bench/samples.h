// Measured times, and their percentiles.
#pragma once

#include <chrono>
#include <set>
#include <string>

#include "bench/results.h"

namespace airlock::bench {

using Clock = std::chrono::steady_clock;

class Samples {
 public:
  void add(std::chrono::duration<double, std::milli> time) { milliseconds_.insert(time.count()); }

  [[nodiscard]] size_t count() const { return milliseconds_.size(); }
  // Uses the nearest rank, so the result is always a measured time. Returns NaN if there are no samples.
  [[nodiscard]] double percentile(size_t percent) const;
  [[nodiscard]] std::string formatted(size_t percent) const;

 private:
  std::multiset<double> milliseconds_;
};

double ratio_of_medians(const Samples& measured, const Samples& baseline);

// A table of times.
void print_samples(std::initializer_list<std::pair<const char*, const Samples&>> rows);

}  // namespace airlock::bench
