// An upload to S3 in which each chunk has a signature of its own ("aws-chunked").
#pragma once

#include "crypto/aws_signer.h"
#include "net/http/body.h"

namespace airlock::gateway {

// Replaces each signature by one of the same length, and holds one chunk at a time. `signer` has just signed
// the request's head. Throws Refused if the body is malformed.
http::BodySource with_chunks_signed_again(http::BodySource body, AwsSigner signer);

}  // namespace airlock::gateway
