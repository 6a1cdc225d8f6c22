#include "control/templates/ecr.h"

#include "crypto/aws_signer.h"
#include "crypto/base64.h"
#include "crypto/digest.h"
#include "json/fields.h"

namespace airlock::control {
namespace {

constexpr const char* kEcrBody = "{}";

http::Headers signed_ecr_headers(const AwsAccessKey& key, const std::string& host) {
  AwsSigner signer(key.id, key.secret, key.region, "ecr", now());
  const Variables fields = {{"content-type", "application/x-amz-json-1.1"},
                            {"host", host},
                            {"x-amz-date", signer.timestamp()},
                            {"x-amz-target", "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken"}};
  http::Headers headers;
  for (const auto& [name, value] : fields) {
    if (name != "host") headers.add(name, value);
  }
  headers.add("Authorization", signer.authorize({"POST", "/", "", fields, hex(sha256(kEcrBody))}));
  return headers;
}

Task<build::Login> request_ecr_login(OutboundHttp& outbound, const AwsAccessKey& key) {
  constexpr size_t kMaxReplyBytes = size_t{64} * 1024;
  const std::string host =
      fmt::format("api.ecr.{}.amazonaws.com{}", key.region, key.region.starts_with("cn-") ? ".cn" : "");
  const OutboundResponse response = co_await outbound.post(
      {"https://" + host + "/", signed_ecr_headers(key, host), kEcrBody, kMaxReplyBytes});
  if (response.head.status != 200)
    throw Error(ErrorCode::invalid_argument,
                fmt::format("{} answered {}: {}", host, response.head.status, printable(response.body, 300)));
  for (const JsonFields& entry : JsonFields::parse(response.body).objects("authorizationData")) {
    const std::string login = base64_decode(entry.required_text("authorizationToken")).value_or("");
    const auto [user, password] = split_once(login, ':');
    if (!password.empty()) co_return build::Login{std::string(user), Secret(std::string(password))};
  }
  throw Error(ErrorCode::invalid_argument, host + " sent no token");
}

}  // namespace

Task<build::Login> log_in_to_ecr(OutboundHttp& outbound, AwsAccessKey key) {
  const auto is_word = [](const std::string& text) {
    return !text.empty() &&
           std::ranges::all_of(text, [](unsigned char c) { return std::isalnum(c) != 0 || c == '-'; });
  };
  if (!is_word(key.region))
    throw Error(ErrorCode::invalid_argument, in_quotes(key.region) + " is not an AWS region");
  if (!is_word(key.id))
    throw Error(ErrorCode::invalid_argument, "an AWS access key's id has only letters and digits");
  try {
    co_return co_await request_ecr_login(outbound, key);
  } catch (const Error& error) {
    throw Error(ErrorCode::invalid_argument, std::string("cannot log in to ECR: ") + error.what());
  }
}

}  // namespace airlock::control
