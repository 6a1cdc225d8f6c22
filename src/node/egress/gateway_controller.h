// The server's side of one sandbox's gateway. The gateway process can be restarted at any time, so this class
// holds the lasting state: the config, the egress log and the synthetic addresses. It also signs the
// gateway's certificates.
#pragma once

#include <span>

#include "async/condition.h"
#include "jail/launcher_client.h"
#include "net/tls/certificate_authority.h"
#include "node/egress/questions.h"
#include "node/node.h"
#include "node/vm/vm.h"
#include "policy/document.h"

namespace airlock::node {

// Decisions that are waiting to be written to the audit log.
struct DecisionFeed {
  std::vector<EgressDecision> waiting;
  async::Condition grown;
};

// What all the gateways of a host share.
struct EgressSetup {
  const egress::Settings& settings;
  // The CA that new guests trust. A guest from before or after a replacement of that CA trusts another.
  const tls::CertificateAuthority& authority;
  std::span<const tls::CertificateAuthority> other_authorities;
  // Set by a server that lacks the operator's settings. Gateways then keep their current config.
  bool keep_gateway_configs = false;
  std::shared_ptr<DecisionFeed> feed = std::make_shared<DecisionFeed>();
};

policy::OperatorLimits limits_in(const egress::Settings& settings);

class GatewayController : public std::enable_shared_from_this<GatewayController> {
 public:
  // Throws if the policy cannot be enforced. The VM has no network until open().
  GatewayController(Vm& vm, EgressSetup setup, const EgressSpec& spec);

  // Either may be called before open(). inherit() takes the state that the guest had in an earlier VM, and
  // load_state() reads the state that an earlier server saved.
  void inherit(std::string_view names, const std::vector<EgressRecord>& records, LogState log_state);
  Task<> load_state();

  Task<> open();
  // Saves the log and the addresses for the next server, and marks them as complete. They are also saved
  // within a second of any change.
  Task<> hand_over();
  // On return, every flow that the new policy denies has been closed.
  Task<> replace(EgressSpec spec);
  // Waits for the gateway's last records. Call this after the VM has ended.
  Task<> closed();

  // Logs a connection to a port of a client's machine, which does not pass the gateway.
  void log_host_port(std::uint16_t port);

  [[nodiscard]] boost::json::array questions();
  // Returns once the gateway has the answer. Throws ErrorCode::not_found unless the question is open.
  Task<> answer(std::string question, bool approve_once);
  // See find_blocked_traffic().
  Task<boost::json::array> blocked();

  [[nodiscard]] const std::optional<TenantId>& tenant() const { return tenant_; }
  [[nodiscard]] const std::optional<SandboxId>& sandbox() const { return sandbox_; }
  // When the guest last sent or received anything through the gateway.
  [[nodiscard]] std::optional<Instant> last_traffic() const { return last_traffic_; }
  [[nodiscard]] const EgressLog& log() const { return log_; }
  // The synthetic addresses, oldest first. Each line has a slot number, a space and a host name.
  [[nodiscard]] std::string names() const;

 private:
  // What find_blocked_traffic() returned for those rules, when that was the last record.
  struct BlockedCache {
    std::shared_ptr<const policy::Rules> rules;
    std::int64_t last_sequence = 0;
    boost::json::array items;
  };

  void set_config(const EgressSpec& spec);
  // Without the rules that have lapsed.
  std::shared_ptr<const policy::Rules> current_rules();
  Task<> save_state();
  [[nodiscard]] fs::path completion_marker() const { return state_file_.string() + ".complete"; }
  Task<> serve_gateways(Fd notification_socket, std::shared_ptr<GatewayController> self);
  Task<> keep_saving();
  void add_name(std::uint32_t slot, std::string_view name);
  Task<> serve_gateway(async::Descriptor& gateway);
  Task<> keep_sending_config(async::Descriptor& gateway);
  Task<> keep_sending_answers(async::Descriptor& gateway);
  Task<> keep_receiving(async::Descriptor& gateway);
  void take_record(const egress::Record& record);
  Task<> choose_authority();
  Task<> sign(async::Descriptor& gateway, egress::Certificate request);
  Task<> send(async::Descriptor& gateway, egress::ToGateway message);

  jail::LauncherClient& launcher_;
  async::TaskScope& tasks_;
  VmId vm_;
  std::weak_ptr<Vm> guest_;
  fs::path state_file_;
  EgressSetup setup_;
  // The CA that the guest trusts. Null until that is known.
  const tls::CertificateAuthority* authority_ = nullptr;
  std::optional<TenantId> tenant_;
  std::optional<SandboxId> sandbox_;
  std::optional<KeyId> creator_;
  std::shared_ptr<const policy::Rules> rules_;
  egress::GatewayConfig config_;
  std::deque<egress::Name> names_;
  EgressLog log_;
  std::optional<Instant> last_traffic_;
  bool is_dirty_ = false;
  async::Condition dirtied_;
  async::Mutex writing_;
  BlockedCache blocked_;
  async::Mutex finding_blocked_;

  std::string gateway_name_;
  async::Mutex sending_;
  // The serial of the config that the running gateway has applied. Unset while no gateway is running.
  std::optional<std::uint64_t> applied_;
  std::vector<Question> questions_;
  // An answer stays here until the gateway has closed its question, so that a second answer is refused.
  std::deque<egress::Answer> answers_;
  bool open_ = false;
  async::Condition changed_;
};

}  // namespace airlock::node
