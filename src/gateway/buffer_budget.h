// The bytes of request bodies that the gateway holds, across all requests. Without a limit on their sum, a
// guest could have its gateway killed for lack of memory, and the next gateway would not remember the user's
// answers.
#pragma once

#include <cstddef>

namespace airlock::gateway {

class BufferReservation {
 public:
  BufferReservation() = default;
  BufferReservation(const BufferReservation&) = delete;
  BufferReservation& operator=(const BufferReservation&) = delete;
  ~BufferReservation() { total() -= bytes_; }

  // Throws Refused if the sum would be over the limit.
  void grow_to(size_t bytes);

 private:
  // A gateway is one process, with one thread.
  static size_t& total();

  size_t bytes_ = 0;
};

}  // namespace airlock::gateway
