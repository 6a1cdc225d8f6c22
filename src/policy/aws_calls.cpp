#include "policy/aws_calls.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace airlock::policy {
namespace {

// Keeps only the letters, in lower case, so that GetAuthorizationToken and /v1/authorization-token are alike.
std::string letters_of(std::string_view text) {
  std::string letters = lower_case(text);
  std::erase_if(letters, [](char c) { return c < 'a' || c > 'z'; });
  return letters;
}

bool names_a_credential(std::string_view text) {
  constexpr std::array kWords = {
      "credential",    "accesskey",     "apikey",        "assumerole",     "authorizationtoken",
      "authtoken",     "accesstoken",   "sessiontoken",  "openidtoken",    "federationtoken",
      "bearertoken",   "createtoken",   "createkeypair", "defaultkeypair", "keysandcertificate",
      "accessdetails", "clitoken",      "webtoken",      "userfederate",   "createactivation",
      "initiateauth",  "authchallenge", "loginprofile"};
  return std::ranges::any_of(kWords, [letters = letters_of(text)](const char* word) {
    return letters.find(word) != std::string::npos;
  });
}

bool only_reads(std::string_view service, std::string_view action) {
  if (service == "sts")
    return action == "GetCallerIdentity" || action == "GetAccessKeyInfo" ||
           action == "DecodeAuthorizationMessage";
  return action.starts_with("Get") || action.starts_with("List") || action.starts_with("Simulate");
}

}  // namespace

bool could_issue_credentials(const AwsCall& call) {
  if (call.service == "sts" || call.service == "iam") {
    const auto reads = [&](const std::string& action) { return only_reads(call.service, action); };
    return call.actions.empty() || call.path != "/" || !std::ranges::all_of(call.actions, reads);
  }
  if (std::ranges::any_of(call.actions, names_a_credential)) return true;
  // In S3 the path is an object's name, but for the calls of S3 Access Grants and S3 Express.
  if (is_s3_service(call.service)) {
    return letters_of(call.path).ends_with("accessgrantsinstancedataaccess") ||
           (call.service == "s3express" && call.has_session_parameter);
  }
  return names_a_credential(call.path);
}

bool is_s3_service(std::string_view service) {
  return service == "s3" || service == "s3express" || service == "s3-outposts" ||
         service == "s3-object-lambda";
}

bool is_aws_name(std::string_view text) {
  return !text.empty() && text.size() <= 64 &&
         lower_case(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") == std::string::npos;
}

}  // namespace airlock::policy
