// A guest's HTTP request, as the filters see it.
#pragma once

#include "gateway/config.h"
#include "net/http/body.h"
#include "net/http/channel.h"

namespace airlock::gateway {

enum class Transport : bool { plain, tls };

// The connection that a request arrived on.
struct GuestConnection {
  Transport transport;
  // Under TLS, the host is the name in the ClientHello. Without TLS, only the port is used.
  Destination destination;
  // The guest's socket, which the flow owns.
  int socket = -1;

  [[nodiscard]] Traffic::Protocol protocol() const {
    return transport == Transport::tls ? Traffic::Protocol::https : Traffic::Protocol::http;
  }
};

struct GuestRequest {
  Task<> send_continue_once();
  // Returns the whole body, which `body` then owns and yields again. Throws Refused if it is over the limit.
  Task<std::string_view> buffer_body(bool expects_continue, size_t limit);

  const GuestConnection& connection;
  http::ServerChannel& channel;
  // The stream under an HTTP/1.1 channel, which a WebSocket takes over. Null under HTTP/2.
  async::Stream* stream = nullptr;
  // Once this is false, a failure resets the connection, as it would without a gateway.
  bool can_explain_failure = true;
  // The body as it is to be sent.
  http::BodySource body = [&incoming = channel] { return incoming.read_body(); };
  bool has_sent_continue = false;
  // A compressed response passes as it is, unmasked. An object in S3 has a checksum of its stored bytes.
  bool keeps_content_encoding = false;
};

}  // namespace airlock::gateway
