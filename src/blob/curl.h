// One blocking HTTP request through libcurl, which can sign it for AWS.
#pragma once

#include <string>
#include <vector>

#include "base/secret.h"

namespace airlock::blob {

struct AwsCredentials {
  std::string key_id;
  Secret key;
  // Empty unless the credentials are temporary.
  Secret session_token;
};

struct CurlRequest {
  const char* method;
  // The query must be sorted and encoded as Signature V4 requires.
  std::string url;
  std::string_view body;
  // Null for a request that is not signed.
  const AwsCredentials* credentials = nullptr;
  std::string region;
  // If set, the value of the Authorization header of a request that is not signed.
  Secret authorization;
  // Ignores the proxy variables, for a service on this host.
  bool bypass_proxy = false;
  // For a signed request. Each header is a whole line.
  std::string aws_service = "s3";
  std::vector<std::string> aws_headers = {"Content-Type: application/octet-stream"};
  // If set, only the CAs in this file are trusted.
  std::string ca_file;
  bool is_retried = true;
};

struct CurlResponse {
  long status = 0;
  std::string body;

  // The text of each element of that name below the root of the XML body, or of its child `below`.
  [[nodiscard]] std::vector<std::string> find_all(const std::string& element,
                                                  const std::string& below = {}) const;
  // Whether the body is an error of S3 or STS with one of these codes.
  [[nodiscard]] bool has_error_code(std::initializer_list<std::string_view> codes) const;
  // "403 AccessDenied: ..."
  [[nodiscard]] std::string error_text() const;
};

// Retries a lost connection, a server error and throttling, with exponential backoff and jitter. Throws
// ErrorCode::unavailable if the last try fails too, with `service` as the subject of the message.
CurlResponse perform(const CurlRequest& request, std::string_view service = "the blob store");

}  // namespace airlock::blob
