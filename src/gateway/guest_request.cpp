#include "gateway/guest_request.h"

#include <fmt/format.h>

#include "gateway/buffer_budget.h"

namespace airlock::gateway {

Task<> GuestRequest::send_continue_once() {
  if (!std::exchange(has_sent_continue, true)) co_await channel.send_continue();
}

Task<std::string_view> GuestRequest::buffer_body(bool expects_continue, size_t limit) {
  if (expects_continue) co_await send_continue_once();
  const auto whole = std::make_shared<std::string>();
  const auto reservation = std::make_shared<BufferReservation>();
  for (std::string_view piece; !(piece = co_await body()).empty();) {
    if (whole->size() + piece.size() > limit)
      throw Refused(reason::kCredential,
                    fmt::format("the gateway must read its body, which is over {} KiB", limit / 1024));
    reservation->grow_to(whole->size() + piece.size());
    *whole += piece;
  }
  const auto replay = [](std::string_view piece) -> Task<std::string_view> { co_return piece; };
  body = [whole, reservation, replay, has_been_read = false]() mutable {
    return replay(std::exchange(has_been_read, true) ? std::string_view() : *whole);
  };
  co_return *whole;
}

}  // namespace airlock::gateway
