#include "gateway/refusal_response.h"

#include <fmt/format.h>

#include "base/text.h"

namespace airlock::gateway {
namespace {

std::string advice_for(const Decision& decision, const std::string& remedy) {
  if (!remedy.empty()) {
    return "Nothing inside the sandbox can change this, so do not retry or look for a way around it. If you "
           "need this host, ask whoever runs the sandbox to allow it, for example with: --allow " +
           shell_word(remedy);
  }
  if (decision.reason == reason::kUpstream || decision.reason == reason::kLimit)
    return "The policy allows it, and a later try may work.";
  return "The same request will be refused again. Change it, or tell whoever runs the sandbox.";
}

}  // namespace

Task<> send_refusal(http::ServerChannel& incoming, AuditSubject subject, Decision decision,
                    std::string remedy) {
  const std::map<std::string_view, unsigned> statuses = {
      {reason::kUpstream, 502}, {reason::kLimit, 429}, {reason::kMalformed, 400}};
  const unsigned status = statuses.contains(decision.reason) ? statuses.at(decision.reason) : 403;
  const std::string body =
      fmt::format("Airlock's gateway {} this request to {}, port {}: {}.\n{}\n",
                  status == 502 ? "could not complete" : "blocked", printable(subject.host, 300),
                  subject.port, decision.why, advice_for(decision, remedy));
  co_await incoming.send(
      {status,
       {{"Content-Type", "text/plain; charset=utf-8"}, {"Airlock-Refusal", std::string(decision.reason)}}},
      body.size());
  if (incoming.request().method != "HEAD") co_await incoming.write_body(body);
  co_await incoming.finish_body({});
}

}  // namespace airlock::gateway
