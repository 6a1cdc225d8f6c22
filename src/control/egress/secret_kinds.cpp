#include "control/egress/secret_kinds.h"

#include "control/egress/token_requests.h"

namespace airlock::control {
namespace {

// Files from AWS and Google have further fields, which are kept and not used.
void require_known_fields(const JsonFields& fields, std::initializer_list<std::string_view> known) {
  for (const std::string& name : fields.names()) {
    if (std::ranges::count(known, name) == 0)
      fields.refuse(name, fmt::format("is not one of {}", fmt::join(known, ", ")));
  }
}

void validate(SecretKind kind, const JsonFields& fields) {
  if (fields.find(kTokenStateField) != nullptr) fields.refuse(kTokenStateField, "is reserved");
  if (kind == SecretKind::aws) {
    if (fields.required_text("AccessKeyId").empty() || fields.required_text("SecretAccessKey").empty())
      throw Error(ErrorCode::invalid_argument, "AccessKeyId and SecretAccessKey cannot be empty");
    std::ignore = fields.text("SessionToken");
    return;
  }
  if (kind == SecretKind::oauth2)
    require_known_fields(
        fields, {"token_url", "client_id", "client_secret", "client_auth", "refresh_token", "scope"});
  if (kind == SecretKind::github_app)
    require_known_fields(fields, {"app_id", "installation_id", "private_key", "api_url"});
  token_request_for(kind, fields, now());
}

}  // namespace

JsonFields fields_of(const Secret& value) {
  boost::system::error_code error;
  json::value parsed = json::parse(value.reveal(), error);
  if (error || !parsed.is_object()) throw Error(ErrorCode::invalid_argument, "it is not a JSON object");
  return JsonFields(std::move(parsed.get_object()));
}

Secret normalize_secret(SecretKind kind, const Secret& value) {
  if (kind == SecretKind::text || kind == SecretKind::external) return value;
  try {
    const JsonFields fields = fields_of(value);
    validate(kind, fields);
    return Secret(serialize(fields.whole()));
  } catch (const Error& error) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("the value of a secret of the kind {}: {}", name_of(kind), error.what()));
  }
}

std::vector<Secret> credentials_within(const Secret& value) {
  std::vector<Secret> credentials;
  boost::system::error_code error;
  const json::value parsed = json::parse(value.reveal(), error);
  for (const char* pointer : {"/SecretAccessKey", "/SessionToken", "/client_secret", "/refresh_token",
                              "/private_key", "/airlock/access_token", "/airlock/earlier_token"}) {
    const json::value* field = parsed.find_pointer(pointer, error);
    if (field != nullptr && field->is_string() && !field->get_string().empty())
      credentials.emplace_back(std::string(field->get_string()));
  }
  return credentials;
}

}  // namespace airlock::control
