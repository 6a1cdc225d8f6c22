// The state that all flows of one gateway share.
#pragma once

#include "gateway/idle_upstreams.h"
#include "gateway/limits.h"
#include "gateway/questions.h"
#include "gateway/server_link.h"
#include "net/tls/stream.h"

namespace airlock::gateway {

// What a decision was about, for the egress log. It never contains a query or a header.
struct AuditSubject {
  egress::Record::Kind kind;
  std::string host;
  std::uint16_t port = 0;
  // HTTP or HTTPS only if the guest is known to speak it.
  Traffic::Protocol protocol = Traffic::Protocol::tcp;
  std::string method;
  std::string path;
};

class Context {
 public:
  Context(ServerLink& its_server_link, async::TaskScope& its_tasks);

  ServerLink& server_link;
  // Owns the flows and the DNS queries. It is closed before the context is destroyed.
  async::TaskScope& tasks;
  BestEffortResolver best_effort_resolver;
  Dialer dialer;
  IdleUpstreams idle_upstreams;
  ConcurrencyLimit flows;
  TokenBucket dns_rate;
  TokenBucket bandwidth;
  Questions questions{server_link};

  [[nodiscard]] const policy::Rules& rules() const { return server_link.config()->rules; }
  void audit(const AuditSubject& subject, const Decision& decision) const;
  // The narrowest rule that would allow the traffic, if it was refused because no rule matched.
  [[nodiscard]] std::string remedy(const AuditSubject& subject, const Decision& decision) const;
  [[nodiscard]] Decision too_many_flows() const;

  // Created at first use, because many gateways never see TLS.
  const tls::ServerContext& tls_server();
  const tls::ClientContext& tls_client();
  Task<std::shared_ptr<X509>> certificate_for(std::string host);

 private:
  std::optional<tls::ServerContext> tls_server_;
  std::optional<tls::ClientContext> tls_client_;
  std::map<std::string, std::shared_ptr<X509>> certificates_;
};

}  // namespace airlock::gateway
