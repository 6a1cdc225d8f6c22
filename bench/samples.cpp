#include "bench/samples.h"

#include <fmt/format.h>

#include <cmath>

namespace airlock::bench {

double Samples::percentile(size_t percent) const {
  if (milliseconds_.empty()) return NAN;
  const size_t rank = (percent * count() + 99) / 100;
  return *std::next(milliseconds_.begin(), static_cast<std::ptrdiff_t>(rank - 1));
}

std::string Samples::formatted(size_t percent) const {
  return count() == 0 ? "-" : fmt::format("{:.1f}", percentile(percent));
}

double ratio_of_medians(const Samples& measured, const Samples& baseline) {
  return measured.percentile(50) / baseline.percentile(50);
}

void print_samples(std::initializer_list<std::pair<const char*, const Samples&>> rows) {
  fmt::print("\n{:<36}{:>5}{:>10}{:>10}\n", "", "n", "p50, ms", "p99, ms");
  for (const auto& [name, row] : rows)
    fmt::print("{:<36}{:>5}{:>10}{:>10}\n", name, row.count(), row.formatted(50), row.formatted(99));
  fmt::print("\n");
}

}  // namespace airlock::bench
