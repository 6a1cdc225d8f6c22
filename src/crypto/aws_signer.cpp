#include "crypto/aws_signer.h"

#include <fmt/format.h>

#include "base/text.h"
#include "crypto/digest.h"

namespace airlock {

AwsSigner::AwsSigner(std::string key_id, const Secret& secret_key, std::string_view region,
                     std::string_view service, Time time)
    : key_id_(std::move(key_id)), timestamp_(format_rfc3339(time).substr(0, 19) + "Z") {
  std::erase_if(timestamp_, [](char c) { return c == '-' || c == ':'; });
  scope_ = fmt::format("{}/{}/{}/aws4_request", timestamp_.substr(0, 8), region, service);
  std::string key = "AWS4" + secret_key.reveal();
  for (const std::string_view part : split(scope_, '/')) key = hmac_sha256(key, part);
  signing_key_ = Secret(std::move(key));
}

const std::string& AwsSigner::sign(std::string_view algorithm, std::string_view subject) {
  const std::string text = fmt::format("{}\n{}\n{}\n{}", algorithm, timestamp_, scope_, subject);
  return last_signature_ = hex(hmac_sha256(signing_key_.reveal(), text));
}

std::string AwsSigner::authorize(const AwsCanonicalRequest& request) {
  std::string lines;
  std::string names;
  for (const auto& [name, value] : request.headers) {
    lines += fmt::format("{}:{}\n", name, value);
    names += (names.empty() ? "" : ";") + name;
  }
  const std::string canonical = fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, request.path,
                                            request.query, lines, names, request.payload_hash);
  return fmt::format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}", key_id_, scope_,
                     names, sign("AWS4-HMAC-SHA256", hex(sha256(canonical))));
}

const std::string& AwsSigner::sign_chunk(std::string_view data) {
  return sign("AWS4-HMAC-SHA256-PAYLOAD",
              fmt::format("{}\n{}\n{}", last_signature_, hex(sha256("")), hex(sha256(data))));
}

const std::string& AwsSigner::sign_trailers(std::string_view canonical_trailers) {
  return sign("AWS4-HMAC-SHA256-TRAILER",
              fmt::format("{}\n{}", last_signature_, hex(sha256(canonical_trailers))));
}

}  // namespace airlock
