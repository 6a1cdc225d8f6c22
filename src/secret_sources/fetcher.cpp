#include "secret_sources/fetcher.h"

#include <fmt/format.h>

#include "base/files.h"
#include "base/text.h"
#include "blob/credential_sources.h"

namespace airlock::secret_sources {
namespace {

namespace json = boost::json;

constexpr size_t kMaxValueBytes = size_t{16} * 1024;

Error unavailable(const std::string& why) { return {ErrorCode::unavailable, why}; }

// Returns null for text that is not JSON.
json::value parse_or_null(std::string_view text) {
  boost::system::error_code ignored;
  return json::parse(text, ignored);
}

const json::value* find_in(const json::value* object, std::string_view field) {
  return object != nullptr && object->is_object() ? object->get_object().if_contains(field) : nullptr;
}

std::string text_in(const json::value* object, std::string_view field) {
  const json::value* value = find_in(object, field);
  if (value == nullptr || !value->is_string())
    throw unavailable("its source has no text in the field " + in_quotes(field));
  return std::string(value->get_string());
}

json::value reply_of(blob::CurlRequest request, std::string_view service) {
  request.is_retried = false;
  const blob::CurlResponse response = perform(request, service);
  if (response.status != 200) throw unavailable(fmt::format("{} answered {}", service, response.status));
  return parse_or_null(response.body);
}

// Strips the byte-order mark and the line ending that editors add.
std::string text_of_file(const std::string& path) {
  const std::string text = read_file(path);
  return std::string(trim(std::string_view(text).substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0)));
}

std::string from_file(const std::string& path) {
  std::error_code error;
  // This also fails for what is not a regular file, which a read could wait on for ever.
  if (const auto size = fs::file_size(path, error); error || size > kMiB)
    throw unavailable("its file cannot be read: " + (error ? error.message() : "it is too large"));
  return text_of_file(path);
}

}  // namespace

Fetcher::Fetcher(Config config) : config_(std::move(config)) {
  if (!config_.aws_region.empty())
    aws_credentials_ =
        std::make_unique<blob::CredentialCache>(blob::credential_source_from_environment(config_.aws_region));
}

Fetcher::~Fetcher() = default;

std::string Fetcher::from_vault(const Reference& reference) const {
  const json::value reply =
      reply_of({.method = "GET",
                .url = fmt::format("{}/v1/{}", config_.vault_url, reference.path),
                .authorization = Secret("Bearer " + text_of_file(config_.vault_token_file)),
                .ca_file = config_.vault_ca_file},
               "Vault");
  // Version 2 of the key-value engine wraps the data once more, beside its metadata.
  const json::value* data = find_in(&reply, "data");
  if (const json::value* metadata = find_in(data, "metadata"); metadata != nullptr && metadata->is_object())
    data = find_in(data, "data");
  return text_in(data, reference.field.empty() ? "value" : reference.field);
}

std::string Fetcher::from_aws(const Reference& reference) const {
  const blob::AwsCredentials credentials = aws_credentials_->current();
  const std::string body = serialize(json::object{{"SecretId", reference.path}});
  const json::value reply = reply_of({.method = "POST",
                                      .url = config_.aws_endpoint + "/",
                                      .body = body,
                                      .credentials = &credentials,
                                      .region = config_.aws_region,
                                      .aws_service = "secretsmanager",
                                      .aws_headers = {"Content-Type: application/x-amz-json-1.1",
                                                      "X-Amz-Target: secretsmanager.GetSecretValue"}},
                                     "AWS Secrets Manager");
  return text_in(&reply, "SecretString");
}

Secret Fetcher::fetch(const Reference& reference) const {
  using enum Reference::Source;
  std::string value = reference.source == vault ? from_vault(reference)
                      : reference.source == aws ? from_aws(reference)
                                                : from_file(reference.path);
  if (reference.source != vault && !reference.field.empty()) {
    const json::value object = parse_or_null(value);
    value = text_in(&object, reference.field);
  }
  if (value.empty() || value.size() > kMaxValueBytes)
    throw unavailable("its source has a value that is empty, or over 16 KiB");
  return Secret(std::move(value));
}

}  // namespace airlock::secret_sources
