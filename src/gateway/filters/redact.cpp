#include "gateway/filters/redact.h"

#include "base/text.h"
#include "gateway/credentials/header_rule.h"
#include "net/http/body.h"

namespace airlock::gateway {
namespace {

// Concatenates every compression that the response names.
std::string compression_of(const http::Headers& headers) {
  std::string codings;
  for (const char* name : {"Content-Encoding", "Transfer-Encoding", "grpc-encoding"}) {
    for (const std::string_view value : headers.find_all(name)) {
      const std::string coding = lower_case(value);
      if (coding != "identity" && coding != "chunked") codings += name[0] == 'C' ? coding : "other";
    }
  }
  return codings;
}

}  // namespace

Redactor redactor_for(const GatewayConfig& config, const policy::Host& host) {
  constexpr size_t kMaxCached = 16;
  const policy::Policy& policy = config.rules.sandbox;
  if (!policy.has_credentials_for({host, 0})) return {};
  if (const auto cached = config.redactors.find(text_of(host)); cached != config.redactors.end())
    return cached->second;

  Redactor redactor;
  for (const auto& [name, secret] : config.secrets) {
    if (policy::is_masked_part(name)) redactor.hide(secret.value);
  }
  if (const policy::HeaderRule* rule = policy.header_rule_for(host)) hide_literal_values(*rule, redactor);
  if (config.redactors.size() >= kMaxCached) config.redactors.clear();
  return config.redactors[text_of(host)] = redactor;
}

http::Headers redact_headers(const Redactor& redactor, const http::Headers& headers) {
  http::Headers result;
  for (const auto& [name, value] : end_to_end(headers))
    result.add(redactor.mask_whole(name), redactor.mask_whole(value));
  return result;
}

Task<> redact_response(GuestRequest& guest, http::ClientChannel& origin, Redactor& redactor,
                       std::optional<http::Response> head) {
  if (!head) head = co_await origin.read_response();
  http::Response response = async::take_result(head);
  if (response.status < 200)
    throw Refused(reason::kTunnel, "the origin switched protocols without being asked to");

  http::ServerChannel& channel = guest.channel;
  http::ContentLength length = origin.incoming_length();
  http::BodySource body = [&origin] { return origin.read_body(); };
  if (redactor.active() && !guest.keeps_content_encoding &&
      !http::is_bodiless(channel.request().method, response.status) && length != 0) {
    if (const std::string coding = compression_of(response.headers);
        coding == "gzip" || coding == "deflate") {
      body = http::gunzipped(std::move(body));
      length.reset();
      response.headers.remove("Content-Encoding");
    } else if (!coding.empty()) {
      throw Refused(reason::kUpstream,
                    "the origin used a compression in which the gateway cannot mask credentials");
    }
  }

  guest.can_explain_failure = false;
  if (length > 0 && origin.body_is_waiting()) channel.send_head_with_body();
  co_await channel.send({response.status, redact_headers(redactor, response.headers)}, length);
  for (std::string_view piece; !(piece = co_await body()).empty();)
    co_await channel.write_body(redactor.mask_piece(piece));
  co_await channel.write_body(redactor.finish());
  co_await channel.finish_body(redact_headers(redactor, origin.trailers()));
}

}  // namespace airlock::gateway
