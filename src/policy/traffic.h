// One thing that a guest tries to do: a lookup, a connection or an HTTP request.
#pragma once

#include "policy/host.h"

namespace airlock::policy {

struct Traffic {
  enum class Protocol : std::uint8_t { dns, tcp, http, https };

  // Parses "https://host/path?query", or "host:port" for plain TCP. A host alone means HTTPS. Throws with an
  // explanation if the text is invalid.
  static Traffic from_url(std::string_view url, std::string_view method);

  [[nodiscard]] bool is_request() const { return !method.empty(); }
  bool operator==(const Traffic&) const = default;

  Protocol protocol;
  // The port of a lookup is zero.
  Destination destination;
  // Both are empty unless this is a request. The path has no query.
  std::string method;
  std::string path;
  bool is_websocket = false;
};

}  // namespace airlock::policy
