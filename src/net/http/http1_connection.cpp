#include "net/http/http1_connection.h"

#include <boost/beast/core/buffers_range.hpp>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/chunk_encode.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/message.hpp>

#include "base/text.h"

namespace airlock::http {
namespace {

namespace beast = boost::beast;
using beast::error_code;

constexpr std::uint32_t kMaxHeadBytes = 64 * 1024;

template <class Buffers>
void append(std::string& output, const Buffers& buffers) {
  for (const auto buffer : beast::buffers_range_ref(buffers)) {
    output.append(static_cast<const char*>(buffer.data()), buffer.size());
  }
}

template <class Message>
void fill(Message& message, const Headers& headers) {
  for (const auto& [name, value] : headers) {
    if ((name + value).find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos) {
      throw Error(ErrorCode::invalid_argument, "the header " + in_quotes(name) + " holds a line break");
    }
    message.insert(name, value);
  }
}

template <class Message>
void set_framing(Message& message, ContentLength length, bool chunked) {
  if (length) message.content_length(*length);
  if (chunked) message.chunked(true);
}

void append_head(std::string& output, const Response& response, ContentLength length, bool chunked) {
  beast::http::response<beast::http::empty_body> message;
  message.result(response.status);
  fill(message, response.headers);
  set_framing(message, length, chunked);
  append(output, beast::http::fields::writer(message, 11, response.status).get());
}

void require_parsed(const error_code& error) {
  if (error == beast::http::error::partial_message)
    throw Error(ErrorCode::disconnected, "the connection closed in the middle of an HTTP message");
  if (error == beast::http::error::header_limit)
    throw Error(ErrorCode::too_large, "the HTTP headers are over 64 KiB");
  if (error) throw Error(ErrorCode::invalid_argument, "malformed HTTP: " + error.message());
}

}  // namespace

// The message that is being read, either a request or a response.
class Http1Connection::MessageReader {
 public:
  MessageReader() = default;
  MessageReader(const MessageReader&) = delete;
  MessageReader& operator=(const MessageReader&) = delete;
  virtual ~MessageReader() = default;

  // Parses a head or one chunk of a body, and returns the number of bytes consumed.
  virtual size_t feed(std::string_view bytes, error_code& error) = 0;
  virtual void feed_end(error_code& error) = 0;
  [[nodiscard]] virtual bool has_head() const = 0;
  [[nodiscard]] virtual bool complete() const = 0;
  [[nodiscard]] virtual bool keeps_alive() const = 0;

  Request request;
  int version = 11;
  ContentLength length;
  unsigned status = 0;
  Headers headers;
  std::string_view piece;
};

template <bool IsRequest>
class Http1Connection::Parser final : public MessageReader, beast::http::basic_parser<IsRequest> {
 public:
  explicit Parser(Expect expect) {
    this->skip(expect == Expect::head_only);
    this->header_limit(kMaxHeadBytes);
    this->body_limit(UINT64_MAX);
  }

  size_t feed(std::string_view bytes, error_code& error) override {
    // Beast 1.81 aborts if it is given the incomplete last chunk of an empty body a second time.
    if (stalled_ && bytes.size() < 5 && bytes.starts_with("0\r\n")) {
      error = beast::http::error::need_more;
      return 0;
    }
    const size_t used = this->put(boost::asio::buffer(bytes), error);
    stalled_ = error == beast::http::error::need_more;
    return used;
  }
  void feed_end(error_code& error) override {
    if (!this->got_some()) throw Error(ErrorCode::disconnected, "the connection closed without an answer");
    this->put_eof(error);
  }
  [[nodiscard]] bool has_head() const override { return this->is_header_done(); }
  [[nodiscard]] bool complete() const override { return this->is_done(); }
  [[nodiscard]] bool keeps_alive() const override { return has_head() && this->keep_alive(); }

 private:
  using Text = beast::string_view;

  void on_request_impl(beast::http::verb, Text method, Text target, int its_version, error_code&) override {
    version = its_version;
    request.method = method;
    request.target = target;
  }
  void on_response_impl(int code, Text, int, error_code&) override { status = static_cast<unsigned>(code); }
  void on_field_impl(beast::http::field, Text name, Text value, error_code&) override {
    headers.add(name, value);
  }
  size_t on_body_impl(Text body, error_code&) override { return (piece = body).size(); }
  size_t on_chunk_body_impl(std::uint64_t, Text body, error_code&) override { return (piece = body).size(); }
  void on_header_impl(error_code&) override {
    if (const auto declared = this->content_length(); declared && !this->chunked()) length = *declared;
    if (!length && !this->chunked() && !this->need_eof()) length = 0;
  }
  void on_body_init_impl(const boost::optional<std::uint64_t>&, error_code&) override {}
  void on_chunk_header_impl(std::uint64_t, Text, error_code&) override {}
  void on_finish_impl(error_code&) override {}

  bool stalled_ = false;
};

Http1Connection::Http1Connection(async::Stream& stream) : stream_(stream), input_(stream) {}

Http1Connection::~Http1Connection() = default;

Task<bool> Http1Connection::await_message() { co_return !input_.data().empty() || co_await input_.fill(); }

bool Http1Connection::parse_buffered() {
  if (input_.data().empty()) return false;
  error_code error;
  input_.take(reader_->feed(input_.data(), error));
  if (error == beast::http::error::need_more) return false;
  require_parsed(error);
  return true;
}

Task<> Http1Connection::parse_more() {
  if (parse_buffered()) co_return;
  // Beast limits the size of a head, but not of a chunk header or the trailers.
  if (input_.data().size() > kMaxHeadBytes)
    throw Error(ErrorCode::too_large, "an HTTP chunk header is too long");
  if (co_await input_.fill()) co_return;
  error_code error = beast::http::error::need_more;
  reader_->feed_end(error);
  require_parsed(error);
}

Task<> Http1Connection::read_head() {
  while (!reader_->has_head()) co_await parse_more();
}

Task<Request> Http1Connection::read_request(std::optional<Duration> limit) {
  reader_ = std::make_unique<Parser<true>>(Expect::body);
  // A head nearly always arrives whole, and then needs no timer.
  if (!parse_buffered() || !reader_->has_head())
    co_await (limit ? async::with_timeout(*limit, "the request's head", read_head()) : read_head());
  reader_->request.headers = std::exchange(reader_->headers, {});
  co_return std::move(reader_->request);
}

Task<Response> Http1Connection::read_response(Expect expect) {
  reader_ = std::make_unique<Parser<false>>(expect);
  co_await read_head();
  co_return Response{reader_->status, std::exchange(reader_->headers, {})};
}

Task<std::string_view> Http1Connection::read_body() {
  while (reader_->piece.empty() && !reader_->complete()) co_await parse_more();
  co_return std::exchange(reader_->piece, {});
}

Task<std::string> Http1Connection::read_whole_body(size_t limit) {
  std::string body;
  for (std::string_view piece; !(piece = co_await read_body()).empty(); body += piece) {
    if (body.size() + piece.size() > limit) {
      throw Error(ErrorCode::too_large, "the body is over the limit of " + std::to_string(limit) + " bytes");
    }
  }
  co_return body;
}

bool Http1Connection::body_is_read() const { return reader_->complete(); }

ContentLength Http1Connection::incoming_length() const { return reader_->length; }

Headers Http1Connection::trailers() const { return reader_->headers; }

bool Http1Connection::peer_is_http10() const { return reader_ && reader_->version == 10; }

bool Http1Connection::peer_keeps_alive() const { return reader_->keeps_alive(); }

Task<> Http1Connection::peer_closed() {
  while (input_.data().size() < kMaxHeadBytes) {
    if (!co_await input_.fill()) co_return;
  }
  co_await async::forever();
}

void Http1Connection::queue(const Request& request, ContentLength length) {
  beast::http::request<beast::http::empty_body> message;
  message.method_string(request.method);
  message.target(request.target);
  fill(message, request.headers);
  if (states_length(request.method, length)) {
    set_framing(message, length, !length);
  }
  append(output_, beast::http::fields::writer(message, 11, message.method()).get());
  unwritten_ = length;
  chunked_ = !length;
}

void Http1Connection::queue(const Response& response, ContentLength length) {
  if (response.status < 200 || response.status == 204) return queue_head_only(response, std::nullopt);
  // HTTP/1.0 has no chunked encoding, so there the caller ends the body by closing the connection.
  chunked_ = !length && !peer_is_http10();
  append_head(output_, response, length, chunked_);
  unwritten_ = length;
}

void Http1Connection::queue_head_only(const Response& response, ContentLength length) {
  chunked_ = false;
  append_head(output_, response, length, chunked_);
  unwritten_ = 0;
}

void Http1Connection::count_piece(std::string_view piece) {
  if (piece.size() > unwritten_.value_or(UINT64_MAX))
    throw Error(ErrorCode::internal, "a body is longer than its declared length");
  if (unwritten_) *unwritten_ -= piece.size();
}

void Http1Connection::queue_piece(std::string_view piece) {
  if (piece.empty()) return;
  if (chunked_) return append(output_, beast::http::make_chunk(boost::asio::buffer(piece)));
  count_piece(piece);
  output_ += piece;
}

Task<> Http1Connection::write(std::string_view bytes) {
  // After a write that was cancelled part-way, the peer would misread any further data.
  if (std::exchange(writing_, true)) throw Error(ErrorCode::disconnected, "an earlier write did not finish");
  co_await stream_.write(bytes);
  writing_ = false;
}

Task<> Http1Connection::flush() { co_await write(std::exchange(output_, {})); }

Task<> Http1Connection::write_body(std::string_view piece) {
  if (!chunked_ && output_.empty()) {
    count_piece(piece);
    co_return co_await write(piece);
  }
  queue_piece(piece);
  co_await flush();
}

Task<> Http1Connection::finish_body(std::string_view last_piece, const Headers& trailers) {
  queue_piece(last_piece);
  if (unwritten_ > 0) throw Error(ErrorCode::internal, "a body is shorter than its declared length");
  if (chunked_) {
    beast::http::fields fields;
    fill(fields, trailers);
    append(output_, beast::http::make_chunk_last(fields));
  }
  co_await flush();
}

}  // namespace airlock::http
