#include "gateway/flow.h"

#include <netinet/in.h>

// Must come after <netinet/in.h>, whose definitions it would otherwise repeat.
#include <linux/netfilter_ipv4.h>

#include "gateway/dns.h"
#include "gateway/inspect.h"
#include "gateway/splice.h"

namespace airlock::gateway {
namespace {

constexpr Duration kHelloLimit = 15s;
// A client that speaks first does so at once. A client that waits for a greeting should soon learn that none
// is coming.
constexpr Duration kRefusedFlowWait = 3s;
constexpr Duration kLingerLimit = 5s;
constexpr char kTlsHandshake = 0x16;

Destination original_destination(const Context& context, int socket) {
  sockaddr_in original{};
  socklen_t size = sizeof original;
  check(::getsockopt(socket, SOL_IP, SO_ORIGINAL_DST, &original, &size), "find a flow's destination");
  const auto address = policy::Address::v4(ntohl(original.sin_addr.s_addr));
  const auto name = context.server_link.names().name_at(address, context.rules());
  return {name ? policy::Host(*name) : policy::Host(address), ntohs(original.sin_port)};
}

bool looks_like_http(std::string_view opening) {
  const size_t end = opening.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
  return end >= 3 && end != std::string_view::npos &&
         (opening.substr(end, 2) == " /" || opening.substr(end, 5) == " http");
}

class Flow {
 public:
  Flow(Context& context, Fd socket)
      : context_(context),
        guest_(std::move(socket), context.bandwidth, context.server_link),
        destination_(original_destination(context, guest_.fd())) {}

  Task<> run() {
    try {
      const ConcurrencyLimit::Share share = context_.flows.take();
      if (!share) throw Refused(context_.too_many_flows());
      co_await (destination_.port == 53 ? serve_dns_stream(context_, guest_) : route());
      // In every other case the guest sees a reset, which the socket inherited from the listener.
      guest_.flush_on_close();
    } catch (const Refused& refused) {
      if (!inspecting_ || refused.decision().reason == reason::kRevoked) audit(refused.decision());
    } catch (const Error& error) {
      spdlog::debug("a flow ended: {}", error.what());
    }
  }

 private:
  Task<> route() {
    Decision decision = decide(context_.rules());
    const bool for_forward_proxy =
        destination_.port == 80 && context_.dialer.forward_proxy_for(destination_) != nullptr;
    if (decision.handling == InspectionMode::tcp && !for_forward_proxy) {
      const auto refusal = co_await relay(decision, {});
      if (!refusal) co_return;
      decision = *refusal;
    }
    // Even a refused flow is read, because it may name an allowed host. If not, the guest can be told why it
    // was refused.
    const bool web_port = policy::is_web_port(destination_.port);
    const std::string opening =
        co_await peek(decision.allowed() || web_port ? kHelloLimit : kRefusedFlowWait);
    if (opening.starts_with(kTlsHandshake)) co_return co_await route_tls();
    if (!decision.allowed() && !looks_like_http(opening)) {
      // A rule for a name on a web port inspects the traffic, so a yes could not let another protocol pass.
      const bool has_web_name = web_port && std::holds_alternative<policy::Hostname>(destination_.host);
      if (has_web_name || !needs_question()) throw Refused(decision);
      co_await ask();
      co_return co_await route();
    }
    if (opening.empty()) co_return;
    inspecting_ = true;
    co_await inspect_http1(context_, guest_, {Transport::plain, destination_, guest_.fd()});
    co_await close_gracefully(guest_);
  }

  // HTTPS that no rule covers is inspected under a policy that asks, so that a question can name the request.
  [[nodiscard]] Decision decide(const policy::Rules& rules) const {
    if (protocol_ == Traffic::Protocol::https && rules.would_ask(traffic()))
      return {.handling = InspectionMode::inspect};
    return decide_with(approval_, rules,
                       [this](const policy::Rules& each) { return each.decide_flow(destination_); });
  }

  [[nodiscard]] Traffic traffic() const { return {protocol_, destination_}; }
  [[nodiscard]] bool needs_question() const {
    return approval_ == Approval::none && protocol_ == Traffic::Protocol::tcp &&
           context_.rules().would_ask(traffic());
  }

  Task<> ask() {
    // A client of another protocol may have sent all of its input, and still be waiting for the reply.
    const auto has_left = [this] { return has_hung_up(guest_.fd(), HalfClose::keeps_waiting); };
    approval_ = co_await context_.questions.hold(traffic(), has_left);
  }

  Task<std::string> peek(Duration limit) {
    co_await async::race(guest_.readable(), async::sleep(limit));
    std::array<char, 32> bytes{};
    const ssize_t size = ::recv(guest_.fd(), bytes.data(), bytes.size(), MSG_PEEK);
    co_return std::string(bytes.data(), static_cast<size_t>(std::max<ssize_t>(size, 0)));
  }

  Task<> route_tls() {
    tls::Stream secured(guest_, context_.tls_server());
    std::optional<tls::ClientHello> read;
    if (const auto error = co_await async::attempt(async::with_timeout(
            kHelloLimit, "the TLS ClientHello", async::store_result(secured.read_hello(), read)))) {
      throw Refused(reason::kMalformed, error->what());
    }
    tls::ClientHello hello = async::take_result(read);
    if (destination_.port == 443 || hello.offers_http) protocol_ = Traffic::Protocol::https;
    Decision decision = decide_hello(hello);
    if (decision.reason == reason::kNotAllowed && needs_question()) {
      co_await ask();
      decision = decide_hello(hello);
    }
    if (decision.handling == InspectionMode::inspect) co_return co_await terminate_tls(secured);
    if (decision.allowed()) {
      const auto refusal = co_await relay(decision, std::move(hello.bytes));
      if (!refusal) co_return;
      decision = *refusal;
    }
    // The server signs no certificate for a host that is not allowed, so the gateway can only send a TLS
    // alert.
    audit(decision);
    co_await secured.refuse();
    co_await close_gracefully(guest_);
  }

  Decision decide_hello(const tls::ClientHello& hello) {
    if (hello.server_name) {
      const auto host = policy::parse_host(*hello.server_name);
      if (!host) return policy::refusal(reason::kMalformed, "its TLS server name is not a host name");
      // An approval is for the host that the question named.
      if (*host != destination_.host) approval_ = Approval::none;
      destination_.host = *host;
    } else if (std::holds_alternative<policy::Hostname>(destination_.host)) {
      const Decision decision = decide(context_.rules());
      return decision.allowed() || needs_question()
                 ? policy::refusal(reason::kHostMismatch, "its TLS ClientHello names no server")
                 : decision;
    }
    return decide(context_.rules());
  }

  Task<> terminate_tls(tls::Stream& secured) {
    const auto certificate = co_await context_.certificate_for(text_of(destination_.host));
    const auto error = co_await async::attempt(async::with_timeout(
        kHelloLimit, "the TLS handshake", secured.accept(context_.tls_server(), certificate.get())));
    if (error) {
      // A client that rejects the certificate sends an alert or disconnects.
      const char* advice =
          error->code() == ErrorCode::timed_out
              ? "; the client stopped answering, as it may in a sandbox that is overloaded"
              : "; a client that pins certificates or has its own built-in CAs needs mode = \"passthrough\"";
      throw Refused(reason::kMalformed, std::string(error->what()) + advice);
    }
    inspecting_ = true;
    const auto inspect = secured.speaks_http2() ? inspect_http2 : inspect_http1;
    require(decide(context_.rules()));
    co_await context_.server_link.while_allowed(
        [this](const GatewayConfig& config) { return decide(config.rules); },
        inspect(context_, secured, {Transport::tls, destination_, guest_.fd()}));
    co_await close_gracefully(secured);
  }

  // Returns the refusal if the destination's address is not allowed. Nothing has then been sent to the guest.
  Task<std::optional<Decision>> relay(Decision decision, std::string early) {
    Route route{destination_};
    std::optional<Decision> refusal;
    const auto recheck = [&](const GatewayConfig& config) {
      const Decision rewritten = decide(config.rules);
      if (rewritten.allowed() && rewritten.handling < decision.handling)
        return policy::refusal(reason::kRevoked, "it has to be inspected");
      return rewritten.allowed() ? Dialer::recheck(config, route) : rewritten;
    };
    const auto work = [&]() -> Task<> {
      Dialer::Socket origin;
      try {
        origin = co_await context_.dialer.dial(route);
      } catch (const Refused& refused) {
        refusal = refused.decision();
        co_return;
      } catch (const Error& error) {
        throw Refused(reason::kUpstream, error.what());
      }
      audit(decision);
      origin->reset_on_close();
      co_await splice({guest_, std::move(early)}, {*origin});
      origin->flush_on_close();
    };
    co_await context_.server_link.while_allowed(recheck, work());
    co_return refusal;
  }

  // Closing with unread input would reset the connection, and the guest could miss the response.
  Task<> close_gracefully(async::Stream& stream) {
    co_await stream.finish_writing();
    co_await async::race(async::discard_input(guest_), async::sleep(kLingerLimit));
  }

  void audit(const Decision& decision) const {
    context_.audit({egress::Record::CONNECTION, text_of(destination_.host), destination_.port, protocol_},
                   decision);
  }

  Context& context_;
  MeteredSocket guest_;
  Destination destination_;
  Traffic::Protocol protocol_ = Traffic::Protocol::tcp;
  Approval approval_ = Approval::none;
  // Once this is set, each request is logged separately.
  bool inspecting_ = false;
};

}  // namespace

Task<> serve_flow(Context& context, Fd socket) { co_await Flow(context, std::move(socket)).run(); }

}  // namespace airlock::gateway
