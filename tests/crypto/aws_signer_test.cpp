// The expected signatures are those of the streamed uploads in the S3 API's documentation.
#include "crypto/aws_signer.h"

#include "tests/support/support.h"

namespace airlock {
namespace {

TEST(AwsSigner, ChainsTheSignaturesOfAStreamedUpload) {
  AwsSigner signer("AKIAIOSFODNN7EXAMPLE", Secret("wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"), "us-east-1",
                   "s3", parse_rfc3339("2013-05-24T00:00:00Z").value_or(Time()));
  const std::string payload = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER";
  const std::string authorization = signer.authorize({"PUT",
                                                      "/examplebucket/chunkObject.txt",
                                                      "",
                                                      {{"content-encoding", "aws-chunked"},
                                                       {"host", "s3.amazonaws.com"},
                                                       {"x-amz-content-sha256", payload},
                                                       {"x-amz-date", signer.timestamp()},
                                                       {"x-amz-decoded-content-length", "66560"},
                                                       {"x-amz-storage-class", "REDUCED_REDUNDANCY"},
                                                       {"x-amz-trailer", "x-amz-checksum-crc32c"}},
                                                      payload});
  EXPECT_TRUE(authorization.ends_with("106e2a8a18243abcf37539882f36619c00e2dfc72633413f02d3b74544bfeb8e"));
  signer.sign_chunk(std::string(65536, 'a'));
  signer.sign_chunk(std::string(1024, 'a'));
  EXPECT_EQ(signer.sign_chunk(""), "2ca2aba2005185cf7159c6277faf83795951dd77a3a99e6e65d5c9f85863f992");
  EXPECT_EQ(signer.sign_trailers("x-amz-checksum-crc32c:sOO8/Q==\n"),
            "d81f82fc3505edab99d459891051a732e8730629a2e4a59689829ca17fe2e435");
}

}  // namespace
}  // namespace airlock
