// One request and its response, seen from one end, over either version of HTTP. It provides what a proxy
// needs: both bodies can flow at once, and trailers are preserved.
//
// Heads use HTTP/1.1's terms, with the authority in Host. The length is passed separately, so leave
// Content-Length and Transfer-Encoding out of a head that you send.
#pragma once

#include "net/http/http1_connection.h"

namespace airlock::http {

class Channel {
 public:
  Channel() = default;
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  virtual ~Channel() = default;

  // The body length that the peer's head declared.
  [[nodiscard]] virtual ContentLength incoming_length() const = 0;
  // Returns the next chunk, which is valid until the next read. An empty chunk marks the end.
  virtual Task<std::string_view> read_body() = 0;
  // Call this only after the body has been read.
  [[nodiscard]] virtual Headers trailers() const = 0;

  virtual Task<> write_body(std::string_view piece) = 0;
  virtual Task<> finish_body(Headers trailers) = 0;
  // Resets the stream, so that each end sees the other as disconnected. Does nothing on HTTP/1.1.
  virtual void abort() {}
};

// The server's end.
class ServerChannel : public Channel {
 public:
  [[nodiscard]] virtual const Request& request() const = 0;
  // Sends "100 Continue".
  virtual Task<> send_continue() = 0;
  virtual Task<> send(Response response, ContentLength length) = 0;
  // Call this before send(), to let the head be sent together with the first write.
  virtual void send_head_with_body() {}
  // Ends when the client disconnects. Call this only after the body has been read. If it is cancelled, it may
  // return in place of throwing.
  virtual Task<> wait_for_disconnect() = 0;
  // Whether the client has cancelled this request alone, which only HTTP/2 allows.
  [[nodiscard]] virtual bool was_cancelled() const { return false; }
};

// The client's end.
class ClientChannel : public Channel {
 public:
  virtual Task<> send(Request request, ContentLength length) = 0;
  // Skips informational responses, except 101.
  virtual Task<Response> read_response() = 0;
  // Whether some of the body is known to have arrived already.
  [[nodiscard]] virtual bool body_is_waiting() const { return false; }
};

// A response to HEAD, or with status 1xx, 204 or 304, has no body whatever its head says.
inline bool is_bodiless(std::string_view method, unsigned status) {
  return method == "HEAD" || status < 200 || status == 204 || status == 304;
}

}  // namespace airlock::http
