#include "node/egress/gateway_controller.h"

#include <fcntl.h>

#include "async/messages.h"
#include "base/files.h"
#include "node/egress/blocked_traffic.h"
#include "node/egress/egress_json.h"
#include "node/egress/egress_monitor.h"
#include "node/guest/guest_trust.h"

namespace airlock::node {
namespace {

// A gateway that has not applied a new config in this time is considered hung.
constexpr Duration kApplyLimit = 15s;

}  // namespace

policy::OperatorLimits limits_in(const egress::Settings& settings) {
  return {settings.ceiling_json(), {settings.opened_ranges().begin(), settings.opened_ranges().end()}};
}

GatewayController::GatewayController(Vm& vm, EgressSetup setup, const EgressSpec& spec)
    : launcher_(vm.environment().launcher),
      tasks_(*vm.environment().tasks),
      vm_(vm.id()),
      guest_(vm.weak_from_this()),
      state_file_(vm.directory() / "egress"),
      setup_(std::move(setup)),
      tenant_(spec.tenant),
      sandbox_(spec.sandbox),
      creator_(spec.creator) {
  set_config(spec);
}

void GatewayController::set_config(const EgressSpec& spec) {
  egress::GatewayConfig config;
  config.set_serial(config_.serial() + 1);
  config.set_policy_json(spec.policy.reveal());
  for (const EgressSecret& secret : spec.secrets) {
    egress::StoredSecret& stored = *config.add_secrets();
    stored.set_name(secret.name);
    stored.set_value(secret.value.reveal());
    stored.mutable_hosts()->Add(secret.hosts.begin(), secret.hosts.end());
  }
  if (config.ByteSizeLong() > kMaxFrameBytes / 2)
    throw Error(ErrorCode::too_large, "the policy and its secrets are over 2 MiB");
  rules_ = std::make_shared<const policy::Rules>(
      policy::rules_from(boost::json::parse(config.policy_json()), limits_in(setup_.settings), now()));
  config_ = std::move(config);
  changed_.notify_all();
}

std::shared_ptr<const policy::Rules> GatewayController::current_rules() {
  if (rules_->next_lapse() > now()) return rules_;
  policy::Rules rest = *rules_;
  rest.drop_lapsed_rules(now());
  return rules_ = std::make_shared<const policy::Rules>(std::move(rest));
}

boost::json::array GatewayController::questions() {
  boost::json::array items;
  for (const Question& question : questions_) items.push_back(to_json(question, *current_rules()));
  return items;
}

Task<> GatewayController::answer(std::string question, bool approve_once) {
  const auto id = parse_number<std::uint64_t>(question);
  const auto is_closed = [&] { return !id || std::ranges::count(questions_, *id, &Question::id) == 0; };
  if (!id || is_closed() || std::ranges::count(answers_, *id, &egress::Answer::question) > 0)
    throw question_is_gone();
  answers_.emplace_back().set_question(*id);
  answers_.back().set_approve_once(approve_once);
  changed_.notify_all();
  co_await async::with_timeout(kApplyLimit, "giving the gateway the answer", changed_.until(is_closed));
}

Task<boost::json::array> GatewayController::blocked() {
  const auto lock = co_await finding_blocked_.lock();
  if (blocked_.rules != current_rules() || blocked_.last_sequence != log_.last_sequence()) {
    BlockedCache fresh{rules_, log_.last_sequence()};
    const std::vector<EgressRecord> records = log_.after(0);
    fresh.items = co_await async::offload_bulk([&] { return find_blocked_traffic(records, *fresh.rules); });
    blocked_ = std::move(fresh);
  }
  boost::json::array items = blocked_.items;
  hide_recent_lookups(items, now());
  co_return items;
}

void GatewayController::add_name(std::uint32_t slot, std::string_view name) {
  const auto parsed = policy::Hostname::parse(name);
  if (!parsed) return;
  egress::Name& kept = names_.emplace_back();
  kept.set_slot(slot % egress::NAME_SLOTS);
  kept.set_name(parsed->text());
  if (names_.size() > egress::NAME_SLOTS) names_.pop_front();
}

std::string GatewayController::names() const {
  std::string lines;
  for (const egress::Name& name : names_) lines += fmt::format("{} {}\n", name.slot(), name.name());
  return lines;
}

void GatewayController::inherit(std::string_view names, const std::vector<EgressRecord>& records,
                                LogState log_state) {
  for (const std::string_view line : split(names, '\n')) {
    const auto [slot, name] = split_once(line, ' ');
    add_name(parse_number<std::uint32_t>(slot).value_or(0), name);
  }
  for (const EgressRecord& record : records) log_.keep(record);
  if (log_state == LogState::may_lack_records) log_.skip_lost_sequences();
  is_dirty_ = !names_.empty() || !records.empty();
}

Task<> GatewayController::load_state() {
  const auto text = co_await async::offload([this] { return read_file_if_present(state_file_); });
  const bool is_complete = co_await async::offload([this] { return fs::remove(completion_marker()); });
  try {
    const boost::json::value state = boost::json::parse(text.value_or(R"({"names":"","records":[]})"));
    inherit(state.at("names").as_string(), egress_records_from(state.at("records")),
            is_complete ? LogState::complete : LogState::may_lack_records);
  } catch (const std::exception& error) {
    spdlog::warn("cannot load a sandbox's saved egress log: {}", error.what());
    log_.skip_lost_sequences();
  }
}

Task<> GatewayController::hand_over() {
  co_await save_state();
  if (is_dirty_) co_return;
  // Without the marker, the next server only skips some sequence numbers.
  co_await async::attempt(
      async::offload([this] { Fd::open(completion_marker(), O_WRONLY | O_CREAT, 0600); }));
}

Task<> GatewayController::save_state() {
  const auto lock = co_await writing_.lock();
  if (!std::exchange(is_dirty_, false)) co_return;
  const std::string text =
      serialize(boost::json::object{{"names", names()}, {"records", to_json(log_.after(0))}});
  const auto error = co_await async::attempt(async::offload([&] { replace_file(state_file_, text); }));
  // A full disk must not stop the traffic.
  is_dirty_ = is_dirty_ || error.has_value();
}

Task<> GatewayController::keep_saving() {
  for (;;) {
    co_await dirtied_.until([this] { return is_dirty_; });
    co_await save_state();
    co_await async::sleep(1s);
  }
}

Task<> GatewayController::open() {
  Fd notification_socket = co_await launcher_.open_network(vm_);
  open_ = true;
  tasks_.spawn("serving a gateway", serve_gateways(std::move(notification_socket), shared_from_this()));
}

Task<> GatewayController::replace(EgressSpec spec) {
  set_config(spec);
  // A gateway that starts later receives the new config before it serves anything.
  const auto is_applied = [this, serial = config_.serial()] { return !applied_ || *applied_ >= serial; };
  co_await async::race(changed_.until(is_applied), async::sleep(kApplyLimit));
  if (is_applied()) co_return;
  spdlog::warn("a gateway did not apply its new policy in time, and is being killed");
  co_await launcher_.kill_gateway(vm_, gateway_name_);
  co_await async::with_timeout(kApplyLimit, "killing the gateway", changed_.until(is_applied));
}

Task<> GatewayController::closed() {
  return changed_.until([this] { return !open_; });
}

Task<> GatewayController::serve_gateways(Fd notification_socket,
                                         [[maybe_unused]] std::shared_ptr<GatewayController> self) {
  async::Descriptor notifications(std::move(notification_socket));
  const auto keep_accepting = [&]() -> Task<> {
    for (;;) {
      co_await notifications.readable();
      auto notification = jail::receive_packet(notifications.fd());
      if (!notification) continue;
      async::Descriptor gateway(std::move(notification->descriptors.at(0)));
      gateway_name_ = notification->bytes;
      co_await serve_gateway(gateway);
    }
  };
  // This ends when the launcher releases the VM, which closes the socket.
  co_await async::attempt(async::race(keep_accepting(), keep_saving()));
  open_ = false;
  changed_.notify_all();
}

Task<> GatewayController::serve_gateway(async::Descriptor& gateway) {
  applied_ = 0;
  const auto error = co_await async::attempt(async::race(
      async::both(keep_sending_config(gateway), keep_sending_answers(gateway)), keep_receiving(gateway)));
  // When the node closes, the gateway must keep running for the next server.
  co_await async::throw_if_cancelled();
  if (error && error->code() != ErrorCode::disconnected)
    spdlog::warn("a gateway violated the protocol: {}", error->what());
  // A gateway that has only disconnected would keep running with an outdated config.
  co_await async::attempt(launcher_.kill_gateway(vm_, gateway_name_));
  applied_.reset();
  questions_.clear();
  answers_.clear();
  changed_.notify_all();
}

Task<> GatewayController::send(async::Descriptor& gateway, egress::ToGateway message) {
  const auto lock = co_await sending_.lock();
  co_await gateway.write(async::encode_message(message));
}

Task<> GatewayController::keep_sending_config(async::Descriptor& gateway) {
  if (setup_.keep_gateway_configs) co_await async::forever();
  egress::ToGateway message;
  *message.mutable_settings() = setup_.settings;
  co_await send(gateway, message);
  for (const egress::Name& name : std::deque(names_)) {
    *message.mutable_name() = name;
    co_await send(gateway, message);
  }
  for (;;) {
    *message.mutable_config() = config_;
    co_await send(gateway, message);
    co_await changed_.until([&] { return config_.serial() != message.config().serial(); });
  }
}

Task<> GatewayController::keep_sending_answers(async::Descriptor& gateway) {
  for (;;) {
    co_await changed_.until([this] { return !answers_.empty(); });
    egress::ToGateway message;
    *message.mutable_answer() = answers_.front();
    co_await send(gateway, message);
    co_await changed_.until(
        [&] { return std::ranges::count(questions_, message.answer().question(), &Question::id) == 0; });
    answers_.pop_front();
  }
}

Task<> GatewayController::keep_receiving(async::Descriptor& gateway) {
  async::ReadBuffer input(gateway);
  for (;;) {
    const auto message = co_await async::read_message<egress::FromGateway>(input);
    if (message.has_traffic()) last_traffic_ = monotonic_now();
    if (message.has_record()) take_record(message.record());
    if (message.has_sign() && !setup_.keep_gateway_configs) co_await sign(gateway, message.sign());
    if (message.has_applied()) {
      applied_ = message.applied();
      changed_.notify_all();
    }
    if (message.has_questions()) {
      questions_ = questions_from(message.questions());
      changed_.notify_all();
    }
    if (message.has_name()) add_name(message.name().slot(), message.name().name());
    is_dirty_ = is_dirty_ || message.has_name() || message.has_record();
    dirtied_.notify_all();
  }
}

void GatewayController::log_host_port(std::uint16_t port) {
  egress::Record record;
  record.set_kind(egress::Record::CONNECTION);
  record.set_host("localhost");
  record.set_port(port);
  record.set_why("a client forwards this port to its own machine");
  take_record(record);
  is_dirty_ = true;
  dirtied_.notify_all();
}

void GatewayController::take_record(const egress::Record& record) {
  EgressRecord kept = log_.add(record);
  if (!tenant_) return;
  setup_.feed->waiting.push_back({*tenant_, sandbox_, std::move(kept), record.lost(), creator_});
  setup_.feed->grown.notify_all();
}

// The guest's answer only chooses among the host's own CAs, so it need not be true.
Task<> GatewayController::choose_authority() {
  const std::shared_ptr<Vm> guest = guest_.lock();
  if (!guest) co_return;
  std::optional<std::string> trusted;
  co_await async::attempt(async::with_timeout(
      10s, "reading a guest's CA", async::store_result(read_installed_authorities(*guest), trusted)));
  co_await async::throw_if_cancelled();
  if (!trusted) co_return;
  const auto found = std::ranges::find_if(setup_.other_authorities, [&](const auto& each) {
    return trusted->find(each.certificate_pem()) != std::string::npos;
  });
  authority_ = found == setup_.other_authorities.end() ? &setup_.authority : &*found;
}

Task<> GatewayController::sign(async::Descriptor& gateway, egress::Certificate request) {
  egress::ToGateway answer;
  egress::Certificate& certificate = *answer.mutable_certificate();
  const auto host = policy::parse_host(request.host());
  // Under a policy that asks, the gateway must read a request before it can put the question.
  const auto rules = current_rules();
  if (host && (rules->decide_name(*host).allowed() || rules->after_approval().decide_name(*host).allowed())) {
    if (authority_ == nullptr && !setup_.other_authorities.empty()) co_await choose_authority();
    const tls::CertificateAuthority& authority = authority_ != nullptr ? *authority_ : setup_.authority;
    certificate.set_pem(
        co_await async::offload([&] { return authority.issue(text_of(*host), request.pem()); }));
  }
  co_await send(gateway, answer);
}

}  // namespace airlock::node
