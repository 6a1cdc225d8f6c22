// AWS keys. The guest signs its requests with a dummy key whose id is a placeholder. The gateway drops that
// signature, checks the service, the region and the call, and signs again with the real key.
//
// The body of a request to S3 streams, because S3 takes the body's hash from a header. Any other body is read
// first, since it names the call and its hash is signed.
#pragma once

#include "gateway/credentials/credentials_used.h"
#include "gateway/filters/normalize.h"

namespace airlock::gateway {

// A request that the guest has signed with one of its dummy keys.
struct AwsRequest {
  const policy::SecretGrant* grant;
  std::string region;
  std::string service;
};

std::optional<AwsRequest> find_aws_request(const CredentialsUsed& credentials, const http::Request& request);

// `request` has every other header that it will be sent with. Throws Refused.
Task<> sign_again(CredentialsUsed& credentials, AwsRequest aws, http::Request& request, GuestRequest& guest,
                  bool expects_continue);

}  // namespace airlock::gateway
