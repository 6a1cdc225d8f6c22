#include "gateway/dns.h"

#include <sys/socket.h>

#include "net/dns/message.h"

namespace airlock::gateway {
namespace {

using dns::Question;
using dns::RecordType;
using dns::ResponseCode;

// Other types would reveal a real address, or lead the guest to use IPv6, QUIC or an encrypted ClientHello.
bool is_forwarded(RecordType type) {
  using enum RecordType;
  return type == mx || type == txt || type == srv || type == ns || type == soa || type == caa;
}

Task<std::string> answer_allowed(Context& context, const Question& question, const policy::Hostname& name,
                                 size_t limit) {
  const dns::Resolver& resolver = context.dialer.resolver();
  const bool has_dns = !context.dialer.resolves_elsewhere(name);
  if (question.type == RecordType::a && (!has_dns || !(co_await resolver.addresses_of(name)).empty())) {
    co_return reply_to(question, ResponseCode::no_error,
                       context.server_link.address_for(name, context.rules()));
  }
  std::string reply =
      has_dns && is_forwarded(question.type) ? co_await resolver.query(name, question.type) : "";
  if (reply.size() > limit) co_return reply_to(question, ResponseCode::no_error, {}, dns::Truncated::yes);
  if (reply.size() < question.prefix.size()) co_return reply_to(question, ResponseCode::no_error);
  co_return with_id_of(question, std::move(reply));
}

// Returns an empty string if the query is malformed and gets no reply.
Task<std::string> answer(Context& context, std::string_view query, size_t limit) {
  const auto question = dns::parse_question(query);
  if (!question) co_return "";
  const auto name = policy::Hostname::parse(question->name);
  const AuditSubject subject{egress::Record::DNS, name ? name->text() : question->name, 0,
                             Traffic::Protocol::dns};
  const ConcurrencyLimit::Share share = context.flows.take();
  if (!context.dns_rate.try_take() || !share) {
    context.audit(subject,
                  share ? policy::refusal(reason::kLimit, "the sandbox is over its rate of DNS queries")
                        : context.too_many_flows());
    co_return reply_to(*question, ResponseCode::refused);
  }
  const Decision decision = name ? context.rules().decide_name(*name)
                                 : policy::refusal(reason::kMalformed, "it is not a host name");
  context.audit(subject, decision);
  if (!name) co_return reply_to(*question, ResponseCode::no_such_name);
  if (!decision.allowed()) {
    co_return question->type == RecordType::a
        ? reply_to(*question, ResponseCode::no_error, context.server_link.address_for(*name, context.rules()))
        : reply_to(*question, ResponseCode::no_error);
  }
  try {
    co_return co_await answer_allowed(context, *question, *name, limit);
  } catch (const Error& error) {
    context.audit(subject, policy::refusal(reason::kUpstream, error.what()));
    co_return reply_to(*question, error.code() == ErrorCode::not_found ? ResponseCode::no_such_name
                                                                       : ResponseCode::server_failure);
  }
}

Task<> answer_datagram(Context& context, int socket, std::string query, sockaddr_in peer) {
  const std::string reply = co_await answer(context, query, dns::kMaxUdpMessageBytes);
  if (!reply.empty())
    ::sendto(socket, reply.data(), reply.size(), 0, reinterpret_cast<sockaddr*>(&peer), sizeof peer);
}

}  // namespace

Task<> serve_dns(Context& context, async::Descriptor& datagrams) {
  for (;;) {
    co_await datagrams.readable();
    std::string query(size_t{4} * dns::kMaxUdpMessageBytes, '\0');
    sockaddr_in peer{};
    socklen_t peer_size = sizeof peer;
    const ssize_t size = ::recvfrom(datagrams.fd(), query.data(), query.size(), 0,
                                    reinterpret_cast<sockaddr*>(&peer), &peer_size);
    if (size <= 0) continue;
    query.resize(static_cast<size_t>(size));
    context.tasks.spawn("a DNS query", answer_datagram(context, datagrams.fd(), std::move(query), peer));
  }
}

Task<> serve_dns_stream(Context& context, async::Stream& stream) {
  async::ReadBuffer input(stream);
  for (;;) {
    const std::string_view length =
        co_await async::with_timeout(10s, "the next query", input.take_exactly(dns::kLengthPrefixBytes));
    const size_t size = dns::parse_length_prefix(length);
    const std::string reply =
        co_await answer(context, co_await async::with_timeout(10s, "the query", input.take_exactly(size)),
                        dns::kMaxTcpMessageBytes);
    if (reply.empty()) co_return;
    co_await stream.write(dns::with_length_prefix(reply));
  }
}

}  // namespace airlock::gateway
