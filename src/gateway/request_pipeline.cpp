#include "gateway/request_pipeline.h"

#include "gateway/credentials/token_endpoint.h"
#include "gateway/filters/add_credentials.h"
#include "gateway/filters/ask.h"
#include "gateway/filters/audit.h"
#include "gateway/filters/authorize.h"
#include "gateway/filters/normalize.h"
#include "gateway/filters/redact.h"
#include "gateway/filters/send.h"
#include "gateway/filters/websocket.h"
#include "gateway/refusal_response.h"

namespace airlock::gateway {
namespace {

Task<> run_filters(Context& context, UpstreamPool& origins, GuestRequest& guest, RequestAudit& audit) {
  const Approval approval =
      context.rules().sandbox.asks ? co_await ask_if_uncovered(context, guest, audit) : Approval::none;
  const auto config = context.server_link.config();

  const NormalizedRequest request =
      normalize_request(guest.channel.request(), guest.connection, config->rules);
  audit.identify(request);
  const Decision decision = authorize(*config, request, approval);
  if (is_token_request(config->rules.sandbox, request)) {
    audit.record({.handling = decision.handling, .why = "the gateway answered it with a placeholder"});
    co_return co_await answer_token_request(config->rules.sandbox, request, guest);
  }

  CredentialsUsed credentials(*config, request.destination.host, guest.connection.transport);
  Route route{request.destination};
  Redactor redactor = redactor_for(*config, request.destination.host);
  // Adding a credential may wait for the request's body, so a policy change must be able to cancel it too.
  const auto send_and_redact = [&]() -> Task<> {
    http::Request outgoing = co_await add_credentials(credentials, request, guest, decision);
    audit.record(decision);
    Lease lease = co_await send_head(guest, origins, route, std::move(outgoing), request.websocket, redactor);
    if (request.websocket && guest.stream != nullptr)
      co_return co_await relay_websocket(guest, request, lease, redactor);
    if (request.expects_continue) co_await guest.send_continue_once();
    // Both bodies flow at once, since an origin may respond before it has read the whole request.
    co_await async::race(redact_response(guest, *lease.channel, redactor), send_body(guest, *lease.channel));
    origins.release(std::move(lease));
  };

  // A policy change that denies the request, or takes its secret away, cancels it.
  const auto recheck = [&](const GatewayConfig& latest) {
    const Decision verdict = reauthorize(latest, request, approval, decision, route);
    return verdict.allowed() ? credentials.recheck(latest) : verdict;
  };
  co_await context.server_link.while_allowed(recheck, send_and_redact());
}

}  // namespace

Task<> handle_request(Context& context, UpstreamPool& origins, GuestRequest guest) {
  RequestAudit audit(context, guest);
  Decision failure;
  try {
    co_return co_await run_filters(context, origins, guest, audit);
  } catch (const Refused& refused) {
    failure = refused.decision();
  } catch (const Error& error) {
    if (!guest.can_explain_failure) throw;
    failure = policy::refusal(reason::kUpstream, error.what());
  }
  // An error can quote a part of the request, or of the response, that holds a credential.
  if (const auto host = policy::parse_host(audit.subject().host))
    failure.why = redactor_for(*context.server_link.config(), *host).mask_whole(failure.why);
  audit.record(failure);
  if (!guest.can_explain_failure) throw Refused(failure);
  co_await send_refusal(guest.channel, audit.subject(), failure, context.remedy(audit.subject(), failure));
}

}  // namespace airlock::gateway
