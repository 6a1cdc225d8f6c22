// Parses policy documents, which are JSON on the wire and in storage, and TOML in a file.
// docs/reference/egress-policy.md gives the format.
#pragma once

#include <boost/json.hpp>
#include <map>

#include "base/error.h"
#include "policy/decide.h"

namespace airlock::policy {

namespace json = boost::json;

// Says where in the document the error is, such as "allow[2].ports".
class DocumentError : public Error {
 public:
  DocumentError(std::string where, const std::string& why)
      : Error(ErrorCode::invalid_argument, "policy: " + (where.empty() ? why : where + ": " + why)),
        where_(std::move(where)),
        why_(why) {}

  [[nodiscard]] const std::string& where() const { return where_; }
  [[nodiscard]] const std::string& why() const { return why_; }

 private:
  std::string where_;
  std::string why_;
};

// Rejects unknown keys. Skips presets such as "@github", which expand_presets() replaces.
Policy parse_policy(const json::value& document);

// Converts "VARIABLE=name@host,host" to an item of `secrets`.
json::object parse_secret_flag(std::string_view text);

// Returns the method in capitals.
std::string require_method(std::string_view typed);
// Returns the name in lower case, as it is stored.
std::string require_secret_name(std::string_view name);
// A secret's name, or its random reference.
std::string require_secret_reference(std::string_view text);
HostPattern require_host_pattern(std::string_view typed);
Range require_range(std::string_view typed);
// Validates a host that a credential may be sent to, and strips any scheme that was pasted with it.
std::string require_credential_host(std::string_view typed);

// What the operator imposes on every sandbox of a node.
struct OperatorLimits {
  std::string ceiling_json = R"({"default":"allow"})";
  std::vector<std::string> opened_ranges;
};

// Leaves out the rules that have lapsed by `now`.
Rules rules_from(const json::value& sandbox, const OperatorLimits& limits, Time now);

}  // namespace airlock::policy
