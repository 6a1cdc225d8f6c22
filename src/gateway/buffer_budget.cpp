#include "gateway/buffer_budget.h"

#include "base/files.h"
#include "gateway/config.h"

namespace airlock::gateway {

size_t& BufferReservation::total() {
  static size_t bytes = 0;
  return bytes;
}

void BufferReservation::grow_to(size_t bytes) {
  constexpr size_t kMaxTotalBytes = 64 * kMiB;
  if (bytes <= bytes_) return;
  if (total() + bytes - bytes_ > kMaxTotalBytes)
    throw Refused(reason::kLimit, "the gateway holds 64 MiB of bodies to sign, which is its limit");
  total() += bytes - std::exchange(bytes_, bytes);
}

}  // namespace airlock::gateway
