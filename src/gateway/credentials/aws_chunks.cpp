#include "gateway/credentials/aws_chunks.h"

#include <fmt/format.h>

#include "base/files.h"
#include "base/text.h"
#include "gateway/buffer_budget.h"
#include "gateway/config.h"

namespace airlock::gateway {
namespace {

// The SDKs use chunks of 64 KiB to 1 MiB.
constexpr size_t kMaxChunkBytes = 8 * kMiB;
constexpr size_t kMaxLineBytes = 4096;
constexpr size_t kSignatureLength = 64;
constexpr std::string_view kChunkSignature = "chunk-signature=";
constexpr std::string_view kTrailerSignature = "x-amz-trailer-signature:";

Refused malformed_chunk() {
  return {reason::kMalformed, "its body is not made of signed chunks of up to 8 MiB"};
}

class ChunkSigner {
 public:
  ChunkSigner(http::BodySource body, AwsSigner signer) : body_(std::move(body)), signer_(std::move(signer)) {}

  Task<std::string_view> next() {
    if (has_ended_) co_return "";
    while (input_.find("\r\n") == std::string::npos) {
      if (input_.size() > kMaxLineBytes || !co_await fill()) throw malformed_chunk();
    }
    const size_t data_start = input_.find("\r\n") + 2;
    const auto [digits, extension] = split_once(std::string_view(input_).substr(0, data_start - 2), ';');
    const size_t size = parse_number<size_t>(digits, 16).value_or(SIZE_MAX);
    if (size > kMaxChunkBytes || !extension.starts_with(kChunkSignature) ||
        extension.size() != kChunkSignature.size() + kSignatureLength)
      throw malformed_chunk();
    const size_t end = size == 0 ? data_start : data_start + size + 2;
    reservation_.grow_to(end);
    while (input_.size() < end) {
      if (!co_await fill()) throw malformed_chunk();
    }
    output_ = input_.substr(0, end);
    input_.erase(0, end);
    const std::string& signature = signer_.sign_chunk(std::string_view(output_).substr(data_start, size));
    output_.replace(data_start - 2 - kSignatureLength, kSignatureLength, signature);
    if (size == 0) output_ += co_await signed_trailers();
    co_return output_;
  }

 private:
  Task<bool> fill() {
    const std::string_view piece = co_await body_();
    input_ += piece;
    co_return !piece.empty();
  }

  // What follows the last chunk: an empty line, or checksums and their signature.
  Task<std::string> signed_trailers() {
    has_ended_ = true;
    while (co_await fill()) {
      if (input_.size() > kMaxLineBytes) throw malformed_chunk();
    }
    const size_t mark = input_.find(kTrailerSignature);
    if (mark == std::string::npos) co_return input_;
    if (input_.size() < mark + kTrailerSignature.size() + kSignatureLength) throw malformed_chunk();
    std::string canonical;
    for (const std::string_view line : split(std::string_view(input_).substr(0, mark), '\n')) {
      if (!trim(line).empty()) canonical += fmt::format("{}\n", trim(line));
    }
    co_return input_.replace(mark + kTrailerSignature.size(), kSignatureLength,
                             signer_.sign_trailers(canonical));
  }

  http::BodySource body_;
  AwsSigner signer_;
  BufferReservation reservation_;
  std::string input_;
  std::string output_;
  bool has_ended_ = false;
};

}  // namespace

http::BodySource with_chunks_signed_again(http::BodySource body, AwsSigner signer) {
  return
      [chunks = std::make_shared<ChunkSigner>(std::move(body), std::move(signer))] { return chunks->next(); };
}

}  // namespace airlock::gateway
