// HTTP/1.1 on one stream, for either end. Bodies are streamed in chunks, so memory use does not depend on
// their size.
#pragma once

#include <memory>

#include "async/stream.h"
#include "net/http/message.h"

namespace airlock::http {

// A body's length. A body without one is sent with chunked encoding.
using ContentLength = std::optional<std::uint64_t>;

// Whether a request's head declares the body's length. Some servers require that for methods that usually
// have a body.
inline bool states_length(std::string_view method, ContentLength length) {
  return length != 0 || method == "POST" || method == "PUT" || method == "PATCH";
}

class Http1Connection {
 public:
  explicit Http1Connection(async::Stream& stream);
  Http1Connection(const Http1Connection&) = delete;
  Http1Connection& operator=(const Http1Connection&) = delete;
  ~Http1Connection();

  // Returns false if the peer closed the connection between two messages.
  Task<bool> await_message();
  // Fails if the head is not complete within the limit.
  Task<Request> read_request(std::optional<Duration> limit = std::nullopt);
  enum class Expect : bool { body, head_only };
  Task<Response> read_response(Expect expect = Expect::body);
  // The body length that the most recently read head declared.
  [[nodiscard]] ContentLength incoming_length() const;
  // Returns the next chunk, which is valid until the next read. An empty chunk marks the end.
  Task<std::string_view> read_body();
  Task<std::string> read_whole_body(size_t limit);
  [[nodiscard]] bool body_is_read() const;
  [[nodiscard]] Headers trailers() const;
  [[nodiscard]] bool peer_keeps_alive() const;
  [[nodiscard]] bool peer_is_http10() const;
  // Returns the bytes received after the last message, for a connection that switches protocols.
  std::string take_unparsed() { return std::string(input_.take(SIZE_MAX)); }
  [[nodiscard]] bool has_unparsed() const { return !input_.data().empty(); }
  [[nodiscard]] async::Stream& stream() const { return stream_; }
  // Call this only after the body has been read.
  Task<> peer_closed();

  // A queued head is sent with the next write.
  void queue(const Request& request, ContentLength length);
  void queue(const Response& response, ContentLength length);
  // For a response that has no body, although it may declare a length.
  void queue_head_only(const Response& response, ContentLength length);
  Task<> flush();
  Task<> write_body(std::string_view piece);
  // Throws if the body is shorter than its head declared.
  Task<> finish_body(std::string_view last_piece = {}, const Headers& trailers = {});

 private:
  class MessageReader;
  template <bool IsRequest>
  class Parser;

  // Returns false if the parser needs more input.
  bool parse_buffered();
  Task<> parse_more();
  Task<> read_head();
  void count_piece(std::string_view piece);
  void queue_piece(std::string_view piece);
  Task<> write(std::string_view bytes);

  async::Stream& stream_;
  async::ReadBuffer input_;
  std::unique_ptr<MessageReader> reader_;
  std::string output_;
  ContentLength unwritten_;
  bool chunked_ = false;
  bool writing_ = false;
};

}  // namespace airlock::http
