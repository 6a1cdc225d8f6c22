// One request to the native API.
#pragma once

#include "api/call.h"
#include "base/public_id.h"

namespace airlock::api::v1 {

// SPACE's clients may send /api/v1/... instead of /v1/...
inline std::string_view without_api_prefix(std::string_view target) {
  return target.starts_with("/api/v1/") ? target.substr(std::string_view("/api").size()) : target;
}

class Call final : public api::Call {
 public:
  using api::Call::Call;

  // Parsed before the handler runs, unless the route takes raw bytes.
  JsonFields body;
  bool is_for_volume = false;
  // Sets the body that a retry of this request gets, instead of what the handler returns. Does nothing unless
  // the request has an idempotency key.
  std::function<Task<>(json::value)> set_replay_body = [](json::value) -> Task<> { co_return; };

  template <class Id>
  [[nodiscard]] Id id_in_path(size_t index = 0) const {
    return require_id<Id>(captures.at(index));
  }
  template <class Id>
  static Id require_id(std::string_view text) {
    if (auto id = parse_public_id<Id>(text)) return *id;
    throw Error(ErrorCode::invalid_argument,
                fmt::format("{} is not an id that starts with {}", in_quotes(text), kIdPrefix<Id>));
  }
  SandboxId sandbox_in_path();
  [[nodiscard]] std::uint16_t port_in_path() const;
  [[nodiscard]] std::optional<SandboxId> sandbox_in_query() const;
  // Enters the sandbox in the path. Throws unless it is the tenant's, and is running or can be woken.
  Task<> enter_sandbox();
  // For a route that serves the files of either: enters the sandbox or the volume in the path.
  Task<> enter_sandbox_or_volume();

  // These two throw unless the value is absent or an integer of at least zero.
  [[nodiscard]] std::optional<std::int64_t> unsigned_parameter(const std::string& parameter) const;
  [[nodiscard]] std::optional<std::int64_t> last_event_id() const;
  [[nodiscard]] bool wants_events() const;
  // Returns the index of a parameter's value in `choices`, or throws.
  static size_t require_choice(std::string_view parameter, std::string_view value,
                               const std::vector<std::string_view>& choices);

 private:
  [[nodiscard]] std::string user() const override;
};

json::value done();
json::value text_or_null(std::string_view text);
std::optional<std::chrono::milliseconds> duration_in(const JsonFields& fields, std::string_view name);
// Rounds up. Returns zero if the field is absent.
std::chrono::seconds seconds_in(const JsonFields& fields, std::string_view name);
// Returns the index of the field's value in `choices`. The first choice is the default.
size_t choice_in(const JsonFields& fields, std::string_view name,
                 const std::vector<std::string_view>& choices);
node::SnapshotContents contents_in(const JsonFields& fields);

}  // namespace airlock::api::v1
