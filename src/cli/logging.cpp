#include "cli/logging.h"

#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "api/front.h"
#include "cli/table.h"

namespace airlock::cli {
namespace {

class JsonLines final : public spdlog::formatter {
 public:
  void format(const spdlog::details::log_msg& message, spdlog::memory_buf_t& output) override {
    const std::string_view text(message.payload.data(), message.payload.size());
    const auto level = spdlog::level::to_string_view(message.level);
    const bool of_request = message.logger_name == api::kRequestLogger;
    std::string line = json_line(
        boost::json::object{{"time", format_rfc3339(std::chrono::floor<Time::duration>(message.time))},
                            {"level", std::string_view(level.data(), level.size())},
                            {"message", of_request ? "request" : valid_utf8(text)}});
    if (of_request) {
      // The two objects become one.
      line.back() = ',';
      line += escaped_json(std::string(text.substr(1)));
    }
    output.append(line + "\n");
  }

  [[nodiscard]] std::unique_ptr<spdlog::formatter> clone() const override {
    return std::make_unique<JsonLines>();
  }
};

// A message may quote a client or a guest.
class PrintableMessage final : public spdlog::custom_flag_formatter {
 public:
  void format(const spdlog::details::log_msg& message, const std::tm& /*time*/,
              spdlog::memory_buf_t& output) override {
    output.append(printable_lines({message.payload.data(), message.payload.size()}));
  }

  [[nodiscard]] std::unique_ptr<spdlog::custom_flag_formatter> clone() const override {
    return std::make_unique<PrintableMessage>();
  }
};

}  // namespace

void log_as_text() {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("airlock"));
  auto formatter = std::make_unique<spdlog::pattern_formatter>(spdlog::pattern_time_type::utc);
  formatter->add_flag<PrintableMessage>('*').set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %*");
  spdlog::set_formatter(std::move(formatter));
}

void set_up_logging(const std::string& format, const std::string& level) {
  if (format == "json" || level == "debug")
    spdlog::register_logger(spdlog::default_logger()->clone(api::kRequestLogger));
  if (format == "json") spdlog::set_formatter(std::make_unique<JsonLines>());
  spdlog::set_level(spdlog::level::from_str(level));
}

}  // namespace airlock::cli
