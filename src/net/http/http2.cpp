#include "net/http/http2.h"

#include "base/scope_guard.h"
#include "base/text.h"
#include "net/http/http2_session.h"

namespace airlock::http {
namespace {

using Session = Http2Connection::Session;

Error reset() { return {ErrorCode::disconnected, "the HTTP/2 stream was reset"}; }

template <class End>
class Http2Channel : public End {
 public:
  Http2Channel(std::shared_ptr<Session> session, Session::StreamPtr stream)
      : session_(std::move(session)), stream_(std::move(stream)) {}
  ~Http2Channel() override { session_->abandon(*stream_); }

  [[nodiscard]] ContentLength incoming_length() const override {
    const auto declared = parse_number<std::uint64_t>(stream_->head.find("content-length").value_or(""));
    if (stream_->head_ended_it) return declared.value_or(0);
    // An empty response may still have trailers, which can only be forwarded after a chunked body.
    return declared == 0 && std::is_same_v<End, ClientChannel> ? std::nullopt : declared;
  }

  Task<std::string_view> read_body() override {
    co_await until([this] { return !stream_->unread.empty() || stream_->peer_finished; });
    piece_ = std::exchange(stream_->unread, {});
    session_->consume(*stream_, piece_.size());
    co_return piece_;
  }

  [[nodiscard]] Headers trailers() const override { return stream_->trailers; }

  Task<> write_body(std::string_view piece) override {
    stream_->unsent += piece;
    session_->resume(*stream_);
    co_await until([this] { return stream_->unsent.empty(); });
  }

  Task<> finish_body(Headers trailers) override {
    stream_->trailers_to_send = std::move(trailers);
    stream_->finishing = true;
    session_->resume(*stream_);
    co_await until([this] { return stream_->finished; });
  }

  void abort() override {
    session_->abandon(*stream_);
    stream_->closed = true;
    stream_->changed.notify_all();
  }

 protected:
  Task<> until(std::function<bool()> holds) {
    co_await stream_->changed.until([&] { return holds() || stream_->closed; });
    if (!holds()) throw reset();
  }

  void send_head(Headers fields, const Headers& headers, ContentLength length, bool has_body) {
    for (const auto& [name, value] : headers) {
      if (!equal_ignoring_case(name, "Host")) fields.add(name, value);
    }
    if (length) fields.add("content-length", std::to_string(*length));
    session_->send_head(stream_, fields, has_body);
  }

  [[nodiscard]] Session& session() const { return *session_; }
  [[nodiscard]] Http2Stream& stream() const { return *stream_; }

 private:
  std::shared_ptr<Session> session_;
  Session::StreamPtr stream_;
  std::string piece_;
};

// If :authority and Host differ, the result has two Host headers, which callers reject.
Request request_from(const Headers& fields) {
  Request request{std::string(fields.find(":method").value_or("")),
                  std::string(fields.find(":path").value_or(""))};
  const auto authority = fields.find(":authority");
  if (authority) request.headers.add("Host", *authority);
  std::string cookies;
  for (const auto& [name, value] : fields) {
    if (name == "cookie") {
      cookies += (cookies.empty() ? "" : "; ") + value;
    } else if (!name.starts_with(':') && (name != "host" || value != authority)) {
      request.headers.add(name, value);
    }
  }
  if (!cookies.empty()) request.headers.add("cookie", cookies);
  return request;
}

class Http2Incoming final : public Http2Channel<ServerChannel> {
 public:
  using Http2Channel::Http2Channel;

  [[nodiscard]] const Request& request() const override { return request_; }

  Task<> send_continue() override {
    session().send_interim(stream(), {{":status", "100"}});
    co_return;
  }

  Task<> send(Response response, ContentLength length) override {
    const bool bodiless = is_bodiless(request_.method, response.status);
    send_head({{":status", std::to_string(response.status)}}, response.headers,
              request_.method == "HEAD" || (!bodiless && length != 0) ? length : std::nullopt,
              !bodiless && length != 0);
    co_return;
  }

  Task<> wait_for_disconnect() override {
    return stream().changed.until([this] { return stream().closed && !stream().finished; });
  }

  [[nodiscard]] bool was_cancelled() const override { return stream().closed && !stream().finished; }

 private:
  Request request_ = request_from(stream().head);
};

class Http2Outgoing final : public Http2Channel<ClientChannel> {
 public:
  using Http2Channel::Http2Channel;

  Task<> send(Request request, ContentLength length) override {
    send_head({{":method", request.method},
               {":scheme", "https"},
               {":authority", std::string(request.headers.find("Host").value_or(""))},
               {":path", request.target}},
              request.headers, states_length(request.method, length) ? length : std::nullopt, length != 0);
    co_return;
  }

  Task<Response> read_response() override {
    co_await until([this] { return stream().has_head; });
    Response response{parse_number<unsigned>(stream().head.find(":status").value_or("")).value_or(0)};
    for (const auto& [name, value] : stream().head) {
      if (!name.starts_with(':')) response.headers.add(name, value);
    }
    co_return response;
  }
};

}  // namespace

Http2Connection::Http2Connection(async::Stream& stream, Role role, Peer peer)
    : stream_(stream), session_(std::make_shared<Session>(role, peer)) {}

Http2Connection::~Http2Connection() { session_->close(); }

Task<> Http2Connection::run() {
  const ScopeGuard end([this] { session_->close(); });
  co_await async::race(session_->read_frames(stream_), session_->write_frames(stream_));
}

Task<std::unique_ptr<ServerChannel>> Http2Connection::accept() {
  co_return std::make_unique<Http2Incoming>(session_, co_await session_->next_request());
}

bool Http2Connection::can_open() const { return session_->can_open(); }

std::unique_ptr<ClientChannel> Http2Connection::open() {
  return std::make_unique<Http2Outgoing>(session_, std::make_shared<Http2Stream>());
}

void Http2Connection::retire() { session_->retire(); }

}  // namespace airlock::http
