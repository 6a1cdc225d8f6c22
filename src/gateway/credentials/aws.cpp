#include "gateway/credentials/aws.h"

#include <fmt/format.h>

#include "base/files.h"
#include "base/text.h"
#include "crypto/digest.h"
#include "gateway/credentials/aws_chunks.h"
#include "net/http/request_target.h"
#include "policy/aws_calls.h"
#include "policy/paths.h"

namespace airlock::gateway {
namespace {

using policy::SecretPart;
using Pairs = std::vector<std::pair<std::string, std::string>>;

// Lambda's limit of 6 MB is the largest among the services whose bodies are not streamed.
constexpr size_t kMaxBufferedBytes = 10 * kMiB;
constexpr std::string_view kSignedChunks = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD";
constexpr std::array<std::string_view, 7> kPresignedParameters = {
    "X-Amz-Algorithm", "X-Amz-Credential",    "X-Amz-Date",          "X-Amz-Expires",
    "X-Amz-Signature", "X-Amz-SignedHeaders", "X-Amz-Security-Token"};

// The text may already hold a secret, so this must not throw an error that quotes it.
std::string form_decoded(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  return policy::decoded(spaced);
}

Pairs parse_pairs(std::string_view text) {
  Pairs pairs;
  for (const std::string_view pair : split(text, '&')) {
    const auto [name, value] = split_once(pair, '=');
    if (!pair.empty()) pairs.emplace_back(form_decoded(name), form_decoded(value));
  }
  return pairs;
}

// Returns "KEY/DATE/REGION/SERVICE/aws4_request", from the header or from a presigned URL.
std::string credential_scope_of(const http::Request& request) {
  constexpr std::string_view kStart = "AWS4-HMAC-SHA256 Credential=";
  if (const auto header = request.headers.find("Authorization"))
    return header->starts_with(kStart) ? std::string(split_once(header->substr(kStart.size()), ',').first)
                                       : "";
  for (const auto& [name, value] : parse_pairs(split_once(request.target, '?').second)) {
    if (name == "X-Amz-Credential") return value;
  }
  return "";
}

void require_listed(const std::vector<std::string>& allowed, const std::string& value, const char* what,
                    const AwsRequest& aws) {
  if (std::ranges::count(allowed, value) == 0 && std::ranges::count(allowed, "*") == 0) {
    throw Refused(reason::kCredential, fmt::format("the secret {} is not for the {} {}",
                                                   in_quotes(aws.grant->secret), what, in_quotes(value)));
  }
}

// The query is sent in this form too, so that the origin cannot read it in another way than was checked.
std::string canonical_query(const Pairs& parameters) {
  Pairs encoded;
  for (const auto& [name, value] : parameters) {
    if (std::ranges::count(kPresignedParameters, name) == 0)
      encoded.emplace_back(http::percent_encode(name), http::percent_encode(value));
  }
  std::ranges::sort(encoded);
  std::string query;
  for (const auto& [name, value] : encoded)
    query += fmt::format("{}{}={}", query.empty() ? "" : "&", name, value);
  return query;
}

// S3 signs the path as it is sent. Every other service encodes it once more.
std::string canonical_path(std::string_view path, bool is_s3) {
  if (is_s3) return std::string(path);
  std::vector<std::string> segments;
  for (const std::string_view segment : split(path, '/')) segments.push_back(http::percent_encode(segment));
  return fmt::to_string(fmt::join(segments, "/"));
}

// Headers that a proxy or the rest of the gateway may change are left unsigned.
std::map<std::string, std::string> canonical_headers(const http::Headers& headers) {
  std::map<std::string, std::string> canonical;
  for (const auto& [written, value] : headers) {
    const std::string name = lower_case(written);
    if (name != "host" && name != "content-type" && name != "content-md5" && !name.starts_with("x-amz"))
      continue;
    auto words = split(trim(value), ' ');
    std::erase(words, "");
    std::string& joined = canonical[name];
    joined += fmt::format("{}{}", joined.empty() ? "" : ",", fmt::join(words, " "));
  }
  return canonical;
}

// Notes the parameters of a query or a form that say which call it is.
void read_call_parameters(std::string_view text, policy::AwsCall& call) {
  constexpr size_t kMaxNameBytes = 32;
  while (!text.empty()) {
    const auto [pair, rest] = split_once(text, '&');
    const auto [written, value] = split_once(pair, '=');
    const std::string name = written.size() <= kMaxNameBytes ? lower_case(form_decoded(written)) : "";
    if (name == "action" || name == "operation") call.actions.push_back(form_decoded(value.substr(0, 1024)));
    if (call.actions.size() > 8) throw Refused(reason::kMalformed, "it names too many actions");
    call.has_session_parameter = call.has_session_parameter || name == "session";
    text = rest;
  }
}

void refuse_new_credentials(const AwsRequest& aws, const http::Request& request, std::string_view body) {
  const auto [path, query] = split_once(request.target, '?');
  policy::AwsCall call{aws.service, policy::decoded(path)};
  read_call_parameters(query, call);
  // A service may read a form whatever the Content-Type says.
  read_call_parameters(body, call);
  for (const std::string_view target : request.headers.find_all("X-Amz-Target"))
    call.actions.emplace_back(target.substr(target.rfind('.') + 1));
  // The gateway could not see which call a compressed body makes.
  if (!body.empty() && request.headers.find("Content-Encoding") && aws.service != "monitoring")
    throw Refused(reason::kCredential,
                  "its body is compressed, so the gateway cannot tell which call it makes");
  if (could_issue_credentials(call)) {
    throw Refused(
        reason::kCredential,
        "this call could give the sandbox credentials of its own; allow_new_credentials permits that");
  }
}

}  // namespace

std::optional<AwsRequest> find_aws_request(const CredentialsUsed& credentials, const http::Request& request) {
  for (const policy::SecretGrant& grant : credentials.policy().grants) {
    if (!grant.aws || !credentials.applies(grant)) continue;
    const std::string scope = credential_scope_of(request);
    const auto parts = split(scope, '/');
    if (parts.size() == 5 && parts[0] == grant.placeholder)
      return AwsRequest{&grant, std::string(parts[2]), std::string(parts[3])};
  }
  return std::nullopt;
}

Task<> sign_again(CredentialsUsed& credentials, AwsRequest aws, http::Request& request, GuestRequest& guest,
                  bool expects_continue) {
  const policy::AwsScope scope = aws.grant->aws.value_or(policy::AwsScope());
  if (!policy::is_aws_name(aws.service) || !policy::is_aws_name(aws.region))
    throw Refused(reason::kMalformed, "its signature names no service or no region");
  require_listed(scope.services, aws.service, "service", aws);
  require_listed(scope.regions, aws.region, "region", aws);
  const std::string& secret = aws.grant->secret;
  AwsSigner signer(credentials.part_of(secret, SecretPart::aws_key_id),
                   Secret(credentials.part_of(secret, SecretPart::aws_secret_key)), aws.region, aws.service,
                   now());

  const bool is_s3 = policy::is_s3_service(aws.service);
  const std::string path(split_once(request.target, '?').first);
  if (!is_s3 && !policy::is_regular_path(path))
    throw Refused(reason::kAmbiguousPath,
                  "its path can be read in several ways, so the gateway cannot tell which call it makes");
  const Pairs parameters = parse_pairs(split_once(request.target, '?').second);
  std::string payload_hash(request.headers.find("X-Amz-Content-Sha256").value_or("UNSIGNED-PAYLOAD"));
  if (payload_hash.starts_with("STREAMING-") && !is_s3)
    throw Refused(reason::kCredential, "the gateway cannot sign an event stream");
  // Some S3 servers also issue credentials, for a form that is posted to their root.
  const bool is_buffered = !is_s3 || (request.method == "POST" && path == "/");
  const std::string_view body =
      is_buffered ? co_await guest.buffer_body(expects_continue, kMaxBufferedBytes) : std::string_view();
  if (!is_s3) payload_hash = hex(sha256(body));
  if (!scope.allows_new_credentials) refuse_new_credentials(aws, request, body);

  const bool sends_hash = is_s3 || request.headers.find("X-Amz-Content-Sha256");
  for (const char* name : {"Authorization", "X-Amz-Date", "X-Amz-Security-Token", "X-Amz-Content-Sha256"})
    request.headers.remove(name);
  request.headers.add("X-Amz-Date", signer.timestamp());
  if (sends_hash) request.headers.add("X-Amz-Content-Sha256", payload_hash);
  if (credentials.has_part(secret, SecretPart::aws_session_token))
    request.headers.add("X-Amz-Security-Token", credentials.part_of(secret, SecretPart::aws_session_token));
  const std::string query = canonical_query(parameters);
  request.target = query.empty() ? path : path + "?" + query;
  request.headers.add("Authorization", signer.authorize({request.method, canonical_path(path, is_s3), query,
                                                         canonical_headers(request.headers), payload_hash}));
  if (payload_hash.starts_with(kSignedChunks))
    guest.body = with_chunks_signed_again(std::move(guest.body), std::move(signer));
  guest.keeps_content_encoding = true;
}

}  // namespace airlock::gateway
