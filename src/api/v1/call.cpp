#include "api/v1/call.h"

namespace airlock::api::v1 {
namespace {

std::int64_t require_unsigned(std::string_view name, std::string_view text) {
  const std::int64_t number = parse_number<std::int64_t>(text).value_or(-1);
  if (number < 0)
    throw Error(ErrorCode::invalid_argument,
                fmt::format("'{}' must be a whole number from 0 up, not {}", name, in_quotes(text)));
  return number;
}

}  // namespace

SandboxId Call::sandbox_in_path() {
  auto id = id_in_path<SandboxId>();
  set_subject(id);
  return id;
}

std::optional<SandboxId> Call::sandbox_in_query() const {
  const auto text = target.parameter("sandbox_id");
  return text ? std::optional(require_id<SandboxId>(*text)) : std::nullopt;
}

std::uint16_t Call::port_in_path() const {
  const auto port = parse_number<std::uint16_t>(captures.at(1)).value_or(0);
  if (port == 0) throw Error(ErrorCode::invalid_argument, "a port is a number from 1 to 65535");
  return port;
}

Task<> Call::enter_sandbox() {
  const store::Sandbox record = co_await control.registry.inspect(tenant(), sandbox_in_path());
  if (record.ended()) throw control::ended_error(record);
  co_await enter(record.id);
}

Task<> Call::enter_sandbox_or_volume() {
  if (!is_for_volume) co_return co_await enter_sandbox();
  enter_volume(co_await control.volumes.named(tenant(), captures.at(0)), {.force = true});
}

std::optional<std::int64_t> Call::unsigned_parameter(const std::string& parameter) const {
  const auto text = target.parameter(parameter);
  return text ? std::optional(require_unsigned(parameter, *text)) : std::nullopt;
}

std::optional<std::int64_t> Call::last_event_id() const {
  const std::string text = header("Last-Event-ID");
  return text.empty() ? std::nullopt : std::optional(require_unsigned("Last-Event-ID", text));
}

bool Call::wants_events() const { return header("Accept").find("text/event-stream") != std::string::npos; }

size_t Call::require_choice(std::string_view parameter, std::string_view value,
                            const std::vector<std::string_view>& choices) {
  const auto found = std::ranges::find(choices, value);
  if (found != choices.end()) return static_cast<size_t>(found - choices.begin());
  throw Error(ErrorCode::invalid_argument, fmt::format("'{}' cannot be {}; it must be one of: {}", parameter,
                                                       in_quotes(value), fmt::join(choices, ", ")));
}

std::string Call::user() const {
  return valid_utf8(body.text("user").value_or(target.parameter("user").value_or("")));
}

json::value done() { return json::object{{"ok", true}}; }

json::value text_or_null(std::string_view text) {
  return text.empty() ? json::value() : json::value(valid_utf8(text));
}

std::optional<std::chrono::milliseconds> duration_in(const JsonFields& fields, std::string_view name) {
  const auto text = fields.text(name);
  if (!text) return std::nullopt;
  const auto duration = parse_duration(*text);
  if (!duration || *duration > std::chrono::days(3650))
    fields.refuse(name, R"(must be a time such as "30s", "1.5m", "6h" or "7d", above zero and up to 3650d)");
  return duration;
}

std::chrono::seconds seconds_in(const JsonFields& fields, std::string_view name) {
  return std::chrono::ceil<std::chrono::seconds>(duration_in(fields, name).value_or(0ms));
}

size_t choice_in(const JsonFields& fields, std::string_view name,
                 const std::vector<std::string_view>& choices) {
  const auto text = fields.text(name);
  const auto found = text ? std::ranges::find(choices, *text) : choices.begin();
  if (found == choices.end())
    fields.refuse(name, fmt::format("must be one of: {}", fmt::join(choices, ", ")));
  return static_cast<size_t>(found - choices.begin());
}

node::SnapshotContents contents_in(const JsonFields& fields) {
  return fields.flag("memory") == false ? node::SnapshotContents::disk
                                        : node::SnapshotContents::disk_and_memory;
}

}  // namespace airlock::api::v1
