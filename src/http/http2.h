// An HTTP/2 connection, for either end. Each stream holds at most one window of unread data, so a slow
// reader slows its own peer and nobody else.
#pragma once

#include <memory>

#include "http/channel.h"

namespace airlock::http {

class Http2 {
 public:
  enum class Role : bool { client, server };

  // Only a stranger is held to a number of streams, and to a rate of resetting them.
  enum class Peer : bool { stranger, trusted };

  // `stream` must last as long as run() runs.
  Http2(async::Stream& stream, Role role, Peer peer = Peer::stranger);
  Http2(const Http2&) = delete;
  Http2& operator=(const Http2&) = delete;
  ~Http2();

  // Carries the frames. However it ends, each open channel then fails.
  Task<> run();

  // For a server: the next request.
  Task<std::unique_ptr<Incoming>> accept();

  // For a client. Dropping a channel that is not finished resets its stream.
  [[nodiscard]] bool can_open() const;
  std::unique_ptr<Outgoing> open();
  // Lets the open streams finish, and then ends run().
  void retire();

  class Session;

 private:
  async::Stream& stream_;
  std::shared_ptr<Session> session_;
};

}  // namespace airlock::http
