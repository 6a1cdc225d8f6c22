// Which calls to AWS could hand their caller a credential.
#pragma once

#include <string>
#include <vector>

namespace airlock::policy {

// A request names its call by an action or by its path, depending on the service.
struct AwsCall {
  // As in the signature.
  std::string service;
  // Decoded.
  std::string path;
  // Every action that the query, the form or X-Amz-Target names.
  std::vector<std::string> actions;
  bool has_session_parameter = false;
};

// For STS and IAM, true unless the call only reads. For other services it knows a list of names, and so
// misses a call that returns a stored credential, or that runs code under a role.
bool could_issue_credentials(const AwsCall& call);

// The services that sign as S3 does. Those such as s3tables do not.
bool is_s3_service(std::string_view service);
// Whether the text can be the name of a service or a region.
bool is_aws_name(std::string_view text);

}  // namespace airlock::policy
