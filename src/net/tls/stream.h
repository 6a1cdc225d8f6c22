// TLS 1.2 and 1.3 on any stream, as a server or as a client.
#pragma once

#include "async/condition.h"
#include "async/stream.h"
#include "net/tls/context.h"

namespace airlock::tls {

struct ClientHello {
  std::optional<std::string> server_name;
  // Its ALPN extension lists a version of HTTP.
  bool offers_http = false;
  // Every byte read from the client so far, for a caller that relays the connection without terminating TLS.
  std::string bytes;
};

class Stream final : public async::Stream {
 public:
  // `transport` must outlive the stream.
  Stream(async::Stream& transport, const ServerContext& context);
  Stream(async::Stream& transport, const ClientContext& context);

  // Reads the ClientHello, however it is fragmented. Throws if it is malformed or over 32 KiB.
  Task<ClientHello> read_hello();
  Task<> accept(const ServerContext& context, X509* certificate);
  // Completes the handshake with the context's own identity.
  Task<> accept();
  // Ends the handshake with the alert "access denied".
  Task<> refuse();

  // Throws unless the server's certificate is trusted and is for `host`.
  Task<> connect(std::string host, AlpnOffer offer);

  [[nodiscard]] bool speaks_http2() const;
  // Whether the peer has presented a trusted certificate for that name.
  [[nodiscard]] bool peer_is(const std::string& name) const;

  Task<size_t> read_some(std::span<char> buffer) override;
  Task<> write(std::string_view bytes) override;
  Task<> finish_writing() override;
  void abort() override { transport_.abort(); }

 private:
  friend ServerContext;
  enum class Hello : std::uint8_t { awaited, seen, accepted, refused };

  Stream(async::Stream& transport, SSL_CTX* context);
  static int on_client_hello(SSL* ssl, int* alert, void* unused);
  // OpenSSL reads from `input_` and writes to `output_`, with no buffer in between.
  static const BIO_METHOD* buffers();
  // Returns OpenSSL's reason for stopping.
  Task<int> advance_handshake();
  Task<bool> receive();
  Task<> flush();

  async::Stream& transport_;
  async::ReadBuffer input_{transport_};
  std::string output_;
  OpenSslPtr<SSL> ssl_;
  async::Mutex writing_;
  Hello stage_ = Hello::accepted;
  ClientHello hello_;
};

}  // namespace airlock::tls
