#include "net/tls/stream.h"

#include <openssl/err.h>

namespace airlock::tls {
namespace {

constexpr size_t kMaxHelloBytes = size_t{32} * 1024;
constexpr size_t kWriteBytes = size_t{64} * 1024;
// In RFC 6066, the list's length, a type and the name's length come first. If the extension is malformed or
// has a second name, the result is an empty string, which is not a valid host name.
std::optional<std::string> server_name_in_hello(SSL* ssl) {
  constexpr size_t kPreamble = 5;
  const unsigned char* bytes = nullptr;
  size_t size = 0;
  if (SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_server_name, &bytes, &size) != 1) return std::nullopt;
  const bool well_formed = size > kPreamble && bytes[2] == TLSEXT_NAMETYPE_host_name &&
                           bytes[0] * 256U + bytes[1] == size - 2 &&
                           bytes[3] * 256U + bytes[4] == size - kPreamble;
  return well_formed ? std::string(bytes + kPreamble, bytes + size) : "";
}

bool hello_offers_http(SSL* ssl) {
  const unsigned char* bytes = nullptr;
  size_t size = 0;
  if (SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_application_layer_protocol_negotiation, &bytes, &size) != 1)
    return false;
  // Each name follows its length.
  const std::string names(bytes, bytes + size);
  return names.find("\x02h2") != std::string::npos || names.find("\x08http/1.") != std::string::npos;
}

}  // namespace

const BIO_METHOD* Stream::buffers() {
  static const BIO_METHOD* const kMethod = [] {
    BIO_METHOD* method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "stream");
    require(method != nullptr, "start TLS");
    BIO_meth_set_read_ex(method, [](BIO* bio, char* bytes, size_t room, size_t* size) {
      *size = static_cast<Stream*>(BIO_get_data(bio))->input_.take(room).copy(bytes, room);
      BIO_clear_retry_flags(bio);
      if (*size == 0) BIO_set_retry_read(bio);
      return *size > 0 ? 1 : 0;
    });
    BIO_meth_set_write_ex(method, [](BIO* bio, const char* bytes, size_t size, size_t* written) {
      static_cast<Stream*>(BIO_get_data(bio))->output_.append(bytes, size);
      *written = size;
      return 1;
    });
    BIO_meth_set_ctrl(method,
                      [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
    return method;
  }();
  return kMethod;
}

Stream::Stream(async::Stream& transport, SSL_CTX* context) : transport_(transport), ssl_(SSL_new(context)) {
  OpenSslPtr<BIO> bio(BIO_new(buffers()));
  require(ssl_ && bio, "start TLS");
  BIO_set_data(bio.get(), this);
  BIO_set_init(bio.get(), 1);
  BIO* const both_ways = bio.release();
  SSL_set_bio(ssl_.get(), both_ways, both_ways);
  SSL_set_app_data(ssl_.get(), this);
}

Stream::Stream(async::Stream& transport, const ServerContext& context)
    : Stream(transport, context.context_.get()) {
  stage_ = Hello::awaited;
  SSL_set_accept_state(ssl_.get());
}

Stream::Stream(async::Stream& transport, const ClientContext& context)
    : Stream(transport, context.context_.get()) {
  SSL_set_connect_state(ssl_.get());
}

int Stream::on_client_hello(SSL* ssl, int* alert, void* /*unused*/) {
  Stream& self = *static_cast<Stream*>(SSL_get_app_data(ssl));
  if (self.stage_ == Hello::awaited) {
    self.hello_.server_name = server_name_in_hello(ssl);
    self.hello_.offers_http = hello_offers_http(ssl);
    self.stage_ = Hello::seen;
  }
  if (self.stage_ == Hello::seen) return SSL_CLIENT_HELLO_RETRY;
  *alert = SSL_AD_ACCESS_DENIED;
  return self.stage_ == Hello::accepted ? SSL_CLIENT_HELLO_SUCCESS : SSL_CLIENT_HELLO_ERROR;
}

Task<bool> Stream::receive() {
  const size_t known = input_.data().size();
  if (!co_await input_.fill()) co_return false;
  if (stage_ == Hello::awaited) hello_.bytes += input_.data().substr(known);
  co_return true;
}

Task<> Stream::flush() {
  const auto lock = co_await writing_.lock();
  co_await transport_.write(std::exchange(output_, {}));
}

Task<int> Stream::advance_handshake() {
  for (;;) {
    ERR_clear_error();
    const int outcome = SSL_get_error(ssl_.get(), SSL_do_handshake(ssl_.get()));
    if (outcome == SSL_ERROR_SSL || outcome == SSL_ERROR_SYSCALL || outcome == SSL_ERROR_ZERO_RETURN) {
      const bool verifies = SSL_get_verify_mode(ssl_.get()) != SSL_VERIFY_NONE;
      const long verdict = verifies ? SSL_get_verify_result(ssl_.get()) : X509_V_OK;
      const std::string why = verdict == X509_V_OK ? take_error()
                                                   : std::string("its certificate is not trusted: ") +
                                                         X509_verify_cert_error_string(verdict);
      co_await async::attempt(flush());
      throw Error(ErrorCode::invalid_argument, "the TLS handshake failed: " + why);
    }
    co_await flush();
    if (outcome != SSL_ERROR_WANT_READ) co_return outcome;
    if (stage_ == Hello::awaited && hello_.bytes.size() > kMaxHelloBytes) break;
    if (!co_await receive())
      throw Error(ErrorCode::disconnected, "the connection closed during the TLS handshake");
  }
  throw Error(ErrorCode::too_large, "the TLS ClientHello is over 32 KiB");
}

Task<ClientHello> Stream::read_hello() {
  if (co_await advance_handshake() != SSL_ERROR_WANT_CLIENT_HELLO_CB)
    throw Error(ErrorCode::invalid_argument, "the client sent no TLS ClientHello");
  if (hello_.bytes.size() - input_.data().size() > kMaxHelloBytes) {
    throw Error(ErrorCode::too_large, "the TLS ClientHello is over 32 KiB");
  }
  co_return std::move(hello_);
}

Task<> Stream::accept(const ServerContext& context, X509* certificate) {
  require(SSL_use_cert_and_key(ssl_.get(), certificate, context.key_.get(), nullptr, 1) == 1,
          "use a certificate");
  co_await accept();
}

Task<> Stream::accept() {
  stage_ = Hello::accepted;
  co_await advance_handshake();
}

Task<> Stream::refuse() {
  stage_ = Hello::refused;
  std::optional<int> never;
  co_await async::attempt(async::store_result(advance_handshake(), never));
}

Task<> Stream::connect(std::string host, AlpnOffer offer) {
  const std::string_view protocols = protocols_of(offer);
  require(SSL_set_alpn_protos(ssl_.get(), bytes_of(protocols), static_cast<unsigned>(protocols.size())) == 0,
          "offer protocols");
  SSL_set_hostflags(ssl_.get(), X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl_.get()), host.c_str()) != 1) {
    require(SSL_set_tlsext_host_name(ssl_.get(), host.c_str()) == 1 &&
                SSL_set1_host(ssl_.get(), host.c_str()) == 1,
            "name the server");
  }
  co_await advance_handshake();
}

bool Stream::speaks_http2() const {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(ssl_.get(), &name, &size);
  return std::string_view(reinterpret_cast<const char*>(name), size) == "h2";
}

bool Stream::peer_is(const std::string& name) const {
  X509* certificate = SSL_get0_peer_certificate(ssl_.get());
  return certificate != nullptr && SSL_get_verify_result(ssl_.get()) == X509_V_OK &&
         X509_check_host(certificate, name.data(), name.size(), X509_CHECK_FLAG_NO_WILDCARDS, nullptr) == 1;
}

// A read never writes, so it can be cancelled safely. Any output from OpenSSL is sent with the next write.
Task<size_t> Stream::read_some(std::span<char> buffer) {
  for (;;) {
    size_t total = 0;
    size_t size = 0;
    ERR_clear_error();
    while (total < buffer.size() &&
           SSL_read_ex(ssl_.get(), &buffer[total], buffer.size() - total, &size) == 1)
      total += size;
    if (total > 0) co_return total;
    const int outcome = SSL_get_error(ssl_.get(), 0);
    if (outcome == SSL_ERROR_ZERO_RETURN) co_return 0;
    if (outcome != SSL_ERROR_WANT_READ) throw Error(ErrorCode::disconnected, "TLS failed: " + take_error());
    // Many peers close without a close_notify. HTTP's own framing shows whether a message is complete.
    if (!co_await receive()) co_return 0;
  }
}

Task<> Stream::write(std::string_view bytes) {
  while (!bytes.empty()) {
    constexpr size_t kRoomForFraming = 256;
    size_t size = std::min(bytes.size(), kWriteBytes);
    output_.reserve(output_.size() + size + kRoomForFraming);
    ERR_clear_error();
    if (SSL_write_ex(ssl_.get(), bytes.data(), size, &size) != 1) {
      throw Error(ErrorCode::disconnected, "TLS failed: " + take_error());
    }
    bytes.remove_prefix(size);
    co_await flush();
  }
}

Task<> Stream::finish_writing() {
  SSL_shutdown(ssl_.get());
  co_await flush();
  co_await transport_.finish_writing();
}

}  // namespace airlock::tls
