#include "bench/storage_report.h"

#include <fmt/format.h>

namespace airlock::bench {
namespace {

void print_times(const FilesystemKind& kind, const StorageSamples& samples) {
  fmt::print("\n{:<36}{:>5}{:>20}{:>22}\n{:<41}{:>10}{:>10}{:>12}{:>10}\n",
             fmt::format("{}, {} reflinks", kind.type, kind.has_reflinks ? "with" : "without"), "n",
             "reply, ms", "to first output, ms", "", "p50", "p99", "p50", "p99");
  const auto line = [](const std::string& name, const StartSamples& row) {
    fmt::print("{:<36}{:>5}{:>10}{:>10}{:>12}{:>10}\n", name, row.reply.count(), row.reply.formatted(50),
               row.reply.formatted(99), row.first_output.formatted(50), row.first_output.formatted(99));
  };
  for (const SuspendCycle* cycle : {&samples.baseline_cycle, &samples.more_memory})
    line(fmt::format("pool miss, {} MiB", cycle->memory_mib), cycle->create);
  for (const SuspendCycle* cycle : {&samples.baseline_cycle, &samples.more_memory, &samples.more_dirty}) {
    const std::string size = fmt::format("{} MiB, {} dirty", cycle->memory_mib, cycle->dirty_mib);
    line("suspend, " + size, {.reply = cycle->suspend});
    line("wake, " + size, cycle->wake);
  }
  line("restore snapshot 1", samples.first_snapshot);
  line(fmt::format("restore snapshot {}", kSnapshotsTaken), samples.last_snapshot);
}

void print_ratios(const FilesystemKind& kind, const StorageSamples& samples) {
  fmt::print("\n{:<36}{:>8}{:>17}\n", "Ratios of medians", "reply", "to first output");
  const auto line = [&](const std::string& name, const StartSamples& row, const StartSamples& baseline,
                        double target) {
    const double reply = ratio_of_medians(row.reply, baseline.reply);
    const bool has_output = row.first_output.count() > 0;
    const double judged = has_output ? ratio_of_medians(row.first_output, baseline.first_output) : reply;
    fmt::print("{:<36}{:>8.2f}{:>17}{}\n", name, reply, has_output ? fmt::format("{:.2f}", judged) : "-",
               kind.has_reflinks ? "  " + record_result(name, judged, target) : "");
  };
  const std::string sizes =
      fmt::format("{} MiB / {} MiB", samples.more_memory.memory_mib, samples.baseline_cycle.memory_mib);
  line("suspend, " + sizes, {.reply = samples.more_memory.suspend}, {.reply = samples.baseline_cycle.suspend},
       2);
  line("wake, " + sizes, samples.more_memory.wake, samples.baseline_cycle.wake, 2);
  line(fmt::format("snapshot {} / snapshot 1", kSnapshotsTaken), samples.last_snapshot,
       samples.first_snapshot, 1.2);
  line(fmt::format("wake, {} dirty / {} dirty", samples.more_dirty.dirty_mib, samples.more_memory.dirty_mib),
       samples.more_dirty.wake, samples.more_memory.wake, 2);
  line("wake / pool miss", samples.baseline_cycle.wake, samples.baseline_cycle.create, 1.5);
}

}  // namespace

void print_storage_report(const FilesystemKind& kind, const StorageSamples& samples) {
  print_times(kind, samples);
  print_ratios(kind, samples);
}

}  // namespace airlock::bench
