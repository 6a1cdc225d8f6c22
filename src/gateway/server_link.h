// The gateway's connection to the server. It receives configs and certificates, and sends egress records.
// While no server is connected, the last config stays in force, its rules still lapse, and outgoing messages
// are buffered.
#pragma once

#include <list>

#include "async/condition.h"
#include "async/descriptor.h"
#include "gateway/config.h"
#include "gateway/synthetic_addresses.h"

namespace airlock::gateway {

class ServerLink {
 public:
  using Recheck = std::function<Decision(const GatewayConfig&)>;

  explicit ServerLink(Fd listener) : listener_(std::move(listener)) {}

  Task<> await_first_config();
  Task<> run();

  [[nodiscard]] const egress::Settings& settings() const { return settings_; }
  [[nodiscard]] const std::shared_ptr<const GatewayConfig>& config() const { return config_; }

  // Runs `work`. As soon as a config arrives under which `recheck` refuses, cancels the work and throws
  // Refused.
  Task<> while_allowed(Recheck recheck, Task<> work);

  policy::Address address_for(const policy::Hostname& name, const policy::Rules& rules);
  [[nodiscard]] const SyntheticAddresses& names() const { return names_; }

  // Both the key and the certificate are PEM.
  Task<std::string> certificate_for(std::string host, std::string public_key);
  void record(egress::Record record);
  void note_traffic();
  void report_questions(egress::Questions questions);

  // Both are called as the message arrives, and must not block.
  std::function<void(const egress::Answer&)> on_answer = [](const egress::Answer&) {};
  std::function<void()> on_config = [] {};

 private:
  struct Watch {
    Recheck recheck;
    std::optional<Decision> refusal;
  };

  struct AwaitedCertificate {
    egress::FromGateway request;
    std::optional<std::string> pem;
  };

  void resend_state();
  Task<> keep_receiving(async::Descriptor& server);
  Task<> take_settings(async::Descriptor& server, const egress::Settings& settings);
  Task<> apply(const egress::GatewayConfig& config);
  void enforce(GatewayConfig config);
  Task<> keep_dropping_lapsed_rules();
  Task<> keep_serving();
  Task<> keep_sending(async::Descriptor& server);
  void send(const egress::FromGateway& message);
  void announce(const egress::Name& name);

  async::Descriptor listener_;
  // `outbox_` is for the current server only. `records_` is kept for whichever server connects.
  std::string outbox_;
  std::string records_;
  async::Mutex sending_;
  async::Condition has_output_;
  std::uint32_t lost_records_ = 0;
  Instant traffic_reported_at_;
  egress::FromGateway latest_questions_;

  egress::Settings settings_;
  std::shared_ptr<const GatewayConfig> config_;
  SyntheticAddresses names_;
  std::list<Watch> watches_;
  async::Condition config_changed_;
  async::Condition watch_ended_;

  // The server answers in order.
  std::deque<std::shared_ptr<AwaitedCertificate>> awaited_certificates_;
  async::Condition has_certificate_;
};

}  // namespace airlock::gateway
