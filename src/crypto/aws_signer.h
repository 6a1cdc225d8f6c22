// AWS's Signature Version 4.
#pragma once

#include <map>

#include "base/clock.h"
#include "base/secret.h"

namespace airlock {

// The parts of a request that a signature covers, each in AWS's canonical form.
struct AwsCanonicalRequest {
  std::string method;
  std::string path;
  std::string query;
  // By lower-case name.
  std::map<std::string, std::string> headers;
  std::string payload_hash;
};

class AwsSigner {
 public:
  AwsSigner(std::string key_id, const Secret& secret_key, std::string_view region, std::string_view service,
            Time time);

  // The value for X-Amz-Date.
  [[nodiscard]] const std::string& timestamp() const { return timestamp_; }
  // Returns the value for Authorization.
  std::string authorize(const AwsCanonicalRequest& request);
  // These two sign the next part of a streamed body. Each signature covers the one before it.
  const std::string& sign_chunk(std::string_view data);
  const std::string& sign_trailers(std::string_view canonical_trailers);

 private:
  const std::string& sign(std::string_view algorithm, std::string_view subject);

  std::string key_id_;
  std::string timestamp_;
  std::string scope_;
  Secret signing_key_;
  std::string last_signature_;
};

}  // namespace airlock
