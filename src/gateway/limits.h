// What one guest may use of its gateway.
#pragma once

#include "async/descriptor.h"
#include "async/token_bucket.h"

namespace airlock::gateway {

using async::TokenBucket;

// A guest's socket. Its bytes, both ways, come out of the sandbox's bandwidth.
class MeteredSocket final : public async::Descriptor {
 public:
  MeteredSocket(Fd socket, TokenBucket& bandwidth) : Descriptor(std::move(socket)), bandwidth_(bandwidth) {}

  Task<size_t> read_some(std::span<char> buffer) override;
  Task<> write(std::string_view bytes) override;

 private:
  TokenBucket& bandwidth_;
};

// A count of things in use, with a limit.
class Quota {
 public:
  using Share = std::shared_ptr<const void>;

  explicit Quota(size_t limit) : limit_(limit) {}

  // Null if none is left. It is given back when it is dropped.
  [[nodiscard]] Share take() const {
    return std::cmp_greater(counter_.use_count(), limit_) ? nullptr : counter_;
  }
  [[nodiscard]] size_t limit() const { return limit_; }

 private:
  size_t limit_;
  Share counter_ = std::make_shared<char>();
};

}  // namespace airlock::gateway
