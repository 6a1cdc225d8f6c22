// TLS 1.2 and 1.3 on any stream, as a server or as a client.
#pragma once

#include "async/condition.h"
#include "async/stream.h"
#include "base/secret.h"
#include "tls/openssl.h"

namespace airlock::tls {

enum class Offer : bool { http1, http2_too };

// A server's side takes two steps, so that the certificate can depend on what the client asks for.
class ServerContext {
 public:
  explicit ServerContext(Offer offer = Offer::http2_too);

  // One certificate for every client, with its intermediates after it. Throws if it is not valid now.
  void use_identity(std::string_view chain_pem, const Secret& key_pem);
  // A client must then show a certificate from that authority.
  void require_clients_of(std::string_view authority_pem);
  [[nodiscard]] bool is_certified_for(const std::string& host) const;

  [[nodiscard]] std::string public_key() const { return public_key_pem(key_.get()); }

 private:
  friend class Stream;
  Owned<SSL_CTX> context_;
  Owned<EVP_PKEY> key_ = generate_key();
};

struct TrustAnyone {};

class ClientContext {
 public:
  // Trusts the system's authorities, and those in `extra_pem`.
  explicit ClientContext(std::string_view extra_pem);
  explicit ClientContext(TrustAnyone /*tag*/);
  // Trusts that authority alone, and shows a certificate, which is in `identity_pem` with its key.
  ClientContext(std::string_view authority_pem, const Secret& identity_pem);

 private:
  friend class Stream;
  Owned<SSL_CTX> context_;
};

struct ClientHello {
  std::optional<std::string> server_name;
  // Every byte that has been read from the client, for a caller that passes the connection on untouched.
  std::string bytes;
};

class Stream final : public async::Stream {
 public:
  // `transport` must outlive it.
  Stream(async::Stream& transport, const ServerContext& context);
  Stream(async::Stream& transport, const ClientContext& context);

  // However it was split. Throws if it is malformed or over 32 KiB.
  Task<ClientHello> read_hello();
  Task<> accept(const ServerContext& context, X509* certificate);
  // With the context's identity.
  Task<> accept();
  // With the alert "access denied".
  Task<> refuse();

  // Throws unless the server's certificate is trusted and is for `host`.
  Task<> connect(std::string host, Offer offer);

  [[nodiscard]] bool speaks_http2() const;
  // The peer has shown a trusted certificate for that name.
  [[nodiscard]] bool peer_is(const std::string& name) const;

  Task<size_t> read_some(std::span<char> buffer) override;
  Task<> write(std::string_view bytes) override;
  Task<> finish_writing() override;
  void cut() override { transport_.cut(); }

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
  Owned<SSL> ssl_;
  async::Mutex writing_;
  Hello stage_ = Hello::accepted;
  ClientHello hello_;
};

}  // namespace airlock::tls
