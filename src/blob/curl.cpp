#include "blob/curl.h"

#include <curl/curl.h>
#include <fmt/format.h>

#include <boost/property_tree/xml_parser.hpp>
#include <sstream>
#include <thread>

#include "base/backoff.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/process.h"
#include "base/scope_guard.h"
#include "crypto/digest.h"

namespace airlock::blob {
namespace {

constexpr size_t kMaxResponseBytes = 64 * kMiB;
// The waits between this many tries add up to between 5 and 10 s.
constexpr int kMaxTries = 8;
// A store that hangs makes each try slow. After this time, a request gets only the minimum of tries.
constexpr std::chrono::seconds kRetryPeriod{30};
constexpr int kMinTries = 3;

size_t take_response(const char* bytes, size_t /*one*/, size_t size, std::string* body) {
  return body->append(bytes, size).size() > kMaxResponseBytes ? 0 : size;
}

CURLcode perform_once(const CurlRequest& request, CurlResponse& response) {
  static const CURLcode kInitialized = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (kInitialized != CURLE_OK) return kInitialized;
  // The handle keeps this thread's connections open between requests.
  thread_local const std::unique_ptr<CURL, void (*)(CURL*)> kHandle(curl_easy_init(), curl_easy_cleanup);
  CURL* handle = kHandle.get();
  curl_easy_reset(handle);
  const auto set = [&](CURLoption option, auto value) {
    if (curl_easy_setopt(handle, option, value) != CURLE_OK)
      throw Error(ErrorCode::unsupported, "libcurl lacks the option " + std::to_string(option));
  };
  curl_slist* headers = nullptr;
  const ScopeGuard release([&] { curl_slist_free_all(headers); });
  const auto add_header = [&](const std::string& line) {
    headers = curl_slist_append(headers, line.c_str());
  };

  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_CUSTOMREQUEST, request.method);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, 5L);
  set(CURLOPT_LOW_SPEED_LIMIT, 1000L);
  set(CURLOPT_LOW_SPEED_TIME, 20L);
  set(CURLOPT_WRITEFUNCTION, take_response);
  set(CURLOPT_WRITEDATA, &response.body);
  if (const auto bundle = environment_variable("AWS_CA_BUNDLE")) set(CURLOPT_CAINFO, bundle->c_str());
  if (!request.ca_file.empty()) set(CURLOPT_CAINFO, request.ca_file.c_str());
  if (request.method == std::string_view("PUT") || request.method == std::string_view("POST")) {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  }
  if (const AwsCredentials* credentials = request.credentials) {
    set(CURLOPT_AWS_SIGV4, ("aws:amz:" + request.region + ":" + request.aws_service).c_str());
    set(CURLOPT_USERNAME, credentials->key_id.c_str());
    set(CURLOPT_PASSWORD, credentials->key.reveal().c_str());
    // The server refuses a body that does not match this digest.
    add_header("x-amz-content-sha256: " + digest_of(request.body).str());
    for (const std::string& line : request.aws_headers) add_header(line);
    if (!credentials->session_token.empty())
      add_header("x-amz-security-token: " + credentials->session_token.reveal());
  }
  if (!request.authorization.empty()) add_header("Authorization: " + request.authorization.reveal());
  if (request.bypass_proxy) set(CURLOPT_NOPROXY, "*");
  set(CURLOPT_HTTPHEADER, headers);
  const CURLcode code = curl_easy_perform(handle);
  curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &response.status);
  return code;
}

// S3 and STS report some transient failures with a status of 400 or 409. A 501 is for a request that the
// store will never support.
bool is_transient(const CurlResponse& response) {
  return (response.status >= 500 && response.status != 501) || response.status == 429 ||
         response.status == 408 ||
         (response.status >= 400 && response.has_error_code({"RequestTimeout", "OperationAborted",
                                                             "Throttling", "IDPCommunicationError"}));
}

bool is_misconfiguration(CURLcode code) {
  return code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
         code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL;
}

}  // namespace

std::vector<std::string> CurlResponse::find_all(const std::string& element, const std::string& below) const {
  namespace tree = boost::property_tree;
  std::vector<std::string> found;
  try {
    tree::ptree document;
    std::istringstream input(body);
    tree::read_xml(input, document, tree::xml_parser::no_comments);
    for (const auto& [root_name, root] : document) {
      for (const auto& [name, child] : root) {
        if (name == element) found.push_back(child.get<std::string>(below));
      }
    }
  } catch (const tree::ptree_error&) {
    found.clear();
  }
  return found;
}

bool CurlResponse::has_error_code(std::initializer_list<std::string_view> codes) const {
  std::vector<std::string> found = find_all("Code");
  if (found.empty()) found = find_all("Error", "Code");
  return !found.empty() && std::ranges::count(codes, found.front()) > 0;
}

std::string CurlResponse::error_text() const {
  std::string text = std::to_string(status);
  // S3 has these fields at the top level, and STS one level down.
  for (const char* field : {"Code", "Message"}) {
    for (const auto& values : {find_all(field), find_all("Error", field)}) {
      if (!values.empty()) text += " " + printable(values.front(), 300);
    }
  }
  return text;
}

CurlResponse perform(const CurlRequest& request, std::string_view service) {
  using std::chrono::milliseconds;
  const Instant give_up_at = monotonic_now() + kRetryPeriod;
  for (int tries = 1;; ++tries) {
    CurlResponse response;
    const CURLcode code = perform_once(request, response);
    if (code == CURLE_OK && !is_transient(response)) return response;
    if (!request.is_retried && code == CURLE_OK) return response;
    if (!request.is_retried || tries == kMaxTries || (tries >= kMinTries && monotonic_now() > give_up_at) ||
        is_misconfiguration(code)) {
      throw Error(ErrorCode::unavailable,
                  fmt::format("{} is unavailable: {}", service,
                              code == CURLE_OK ? response.error_text() : curl_easy_strerror(code)));
    }
    std::this_thread::sleep_for(backoff_with_jitter(tries - 1, milliseconds(100), milliseconds(3500)));
  }
}

}  // namespace airlock::blob
