#include "gateway/context.h"

#include <fmt/format.h>

#include "policy/offers.h"

namespace airlock::gateway {

Context::Context(ServerLink& its_server_link, async::TaskScope& its_tasks)
    : server_link(its_server_link),
      tasks(its_tasks),
      best_effort_resolver(resolver_for(server_link.settings()), tasks),
      dialer(server_link.settings(), server_link.config(), best_effort_resolver),
      flows(server_link.settings().max_flows()),
      dns_rate(server_link.settings().max_dns_per_second()),
      bandwidth(static_cast<double>(server_link.settings().max_bytes_per_second())) {}

void Context::audit(const AuditSubject& subject, const Decision& decision) const {
  constexpr size_t kMaxText = 512;
  egress::Record record;
  record.set_kind(subject.kind);
  record.set_host(subject.host.substr(0, kMaxText));
  record.set_port(subject.port);
  record.set_method(subject.method.substr(0, kMaxText));
  record.set_path(subject.path.substr(0, kMaxText));
  record.set_reason(std::string(decision.reason));
  record.set_why(decision.why);
  record.set_remedy(remedy(subject, decision));
  server_link.record(std::move(record));
}

std::string Context::remedy(const AuditSubject& subject, const Decision& decision) const {
  const auto host = decision.reason == reason::kNotAllowed ? policy::parse_host(subject.host) : std::nullopt;
  if (!host) return {};
  const auto offers =
      offers_for(rules(), {subject.protocol, {*host, subject.port}, subject.method, subject.path});
  return offers.empty() ? "" : offers.front().rule;
}

Decision Context::too_many_flows() const {
  return policy::refusal(reason::kLimit,
                         fmt::format("the sandbox has {} flows open, which is its limit", flows.limit()));
}

const tls::ServerContext& Context::tls_server() { return tls_server_ ? *tls_server_ : tls_server_.emplace(); }

const tls::ClientContext& Context::tls_client() {
  return tls_client_ ? *tls_client_ : tls_client_.emplace(server_link.settings().upstream_ca_pem());
}

Task<std::shared_ptr<X509>> Context::certificate_for(std::string host) {
  constexpr size_t kMaxCertificates = 256;
  std::time_t tomorrow = std::time(nullptr) + 86400;
  const auto found = certificates_.find(host);
  if (found != certificates_.end() && X509_cmp_time(X509_get0_notAfter(found->second.get()), &tomorrow) > 0)
    co_return found->second;
  const std::shared_ptr<X509> certificate =
      tls::parse_certificate(co_await server_link.certificate_for(host, tls_server().public_key()));
  if (certificates_.size() >= kMaxCertificates) certificates_.clear();
  co_return certificates_[host] = certificate;
}

}  // namespace airlock::gateway
