#include "api/ingress/door.h"

#include <spdlog/spdlog.h>

#include "api/ingress/client_socket.h"
#include "async/tcp.h"

namespace airlock::api::ingress {
namespace {

Task<bool> opens_with_tls(async::Descriptor& socket) {
  constexpr char kHandshakeRecord = 0x16;
  char first = 0;
  while (::recv(socket.fd(), &first, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN)
    co_await async::within(http::kIdleLimit, "the first request", socket.readable());
  co_return first == kHandshakeRecord;
}

Task<> insist_on_tls(http::Exchange& exchange) {
  return exchange.respond({403, {{"Content-Type", "application/json"}}},
                          R"({"code":403,"message":"this server requires TLS; use https://"})");
}

}  // namespace

Task<> Door::serve(async::Descriptor& listener) {
  for (;;) async::detach("HTTP connection", welcome(co_await async::accept(listener)));
}

Task<> Door::welcome(Fd fd) {
  ClientSocket socket(std::move(fd), kStallLimit);
  try {
    if (!co_await opens_with_tls(socket)) {
      const bool refused = setup_.require_tls && !async::comes_from_this_host(socket.fd());
      co_return co_await http::converse(socket, http::Scheme::http, refused ? insist_on_tls : handler_);
    }
    tls::Stream stream(socket, setup_.context);
    co_await async::within(60s, "the TLS handshake",
                           shake_hands(stream, async::Endpoint::bound_to(socket.fd()).host()));
    co_await http::converse(stream, http::Scheme::https, handler_);
  } catch (const Error& error) {
    spdlog::debug("HTTP connection ended: {}", error.what());
  }
}

bool Door::may_sign_for(const policy::Host& host) const {
  const std::string text = text_of(host);
  const auto* name = std::get_if<policy::Hostname>(&host);
  if (name == nullptr) return text.starts_with("127.") || text == "::1";
  return *name == setup_.domain || name->is_below(setup_.domain) || ("." + text).ends_with(".localhost");
}

// Each connection gets a certificate for the very name that it asks for, so none ever needs renewing.
Task<> Door::shake_hands(tls::Stream& stream, std::string own_address) {
  const tls::ClientHello hello = co_await stream.read_hello();
  if (!setup_.authority) co_return co_await stream.accept();
  const auto host = policy::parse_host(hello.server_name.value_or(own_address));
  if (!host || !may_sign_for(*host)) {
    co_await stream.refuse();
    throw Error(Fault::permission_denied, "TLS was asked for under a name that is not the server's");
  }
  const auto certificate =
      co_await async::offload([this, name = text_of(*host), &authority = *setup_.authority] {
        return tls::parse_certificate(authority.issue(name, setup_.context.public_key()));
      });
  co_await stream.accept(setup_.context, certificate.get());
}

}  // namespace airlock::api::ingress
