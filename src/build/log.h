// What a build has said. It is bounded, and printable whatever a step printed.
#pragma once

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "base/clock.h"

namespace airlock::build {

struct LogEntry {
  Time time;
  std::string level;
  std::string message;
  std::string step;
};

// As a log is stored and sent.
std::string log_json(std::span<const LogEntry> entries);
std::vector<LogEntry> log_from(const std::string& text);

class Log {
 public:
  // `step` is what E2B calls it: "base", a number from 1, or "finalize".
  void begin(std::string step, std::string label, std::string_view remark = {});
  // The same, without an entry.
  void set_step(std::string step, std::string label);
  void say(std::string_view message, std::string level = "info");
  // It is split into lines.
  void print(std::string_view bytes);
  void end_line();
  // Catches up with the log of a build on another machine.
  void follow(const std::vector<LogEntry>& more, std::string step, std::string label,
              std::deque<std::string> tail);

  [[nodiscard]] const std::vector<LogEntry>& entries() const { return entries_; }
  [[nodiscard]] const std::string& step() const { return step_; }
  [[nodiscard]] const std::string& label() const { return label_; }
  // The last lines that this step printed.
  [[nodiscard]] const std::deque<std::string>& tail() const { return tail_; }

 private:
  std::vector<LogEntry> entries_;
  std::string step_ = "base";
  std::string label_;
  std::string line_;
  std::deque<std::string> tail_;
  size_t printed_bytes_ = 0;
};

}  // namespace airlock::build
