#include "gateway/server_link.h"

#include "async/messages.h"
#include "async/tcp.h"
#include "base/files.h"
#include "base/scope_guard.h"

namespace airlock::gateway {
namespace {

// The outbox grows this large only without a server, and the next server is sent the whole state anyway.
constexpr size_t kMaxOutboxBytes = 16 * kMiB;

}  // namespace

Task<> ServerLink::await_first_config() {
  return config_changed_.until([this] { return config_ != nullptr; });
}

Task<> ServerLink::run() { return async::race(keep_serving(), keep_dropping_lapsed_rules()); }

Task<> ServerLink::keep_dropping_lapsed_rules() {
  for (;;) {
    co_await config_changed_.until([this] { return config_ && config_->rules.next_lapse() != Time::max(); });
    // One long sleep would miss a new config, and a change of the wall clock.
    co_await async::sleep(250ms);
    if (config_->rules.next_lapse() > now()) continue;
    GatewayConfig rest{config_->rules, config_->secrets};
    rest.rules.drop_lapsed_rules(now());
    enforce(std::move(rest));
  }
}

Task<> ServerLink::keep_serving() {
  for (;;) {
    async::Descriptor server(co_await async::accept(listener_));
    resend_state();
    const auto error = co_await async::attempt(async::race(keep_receiving(server), keep_sending(server)));
    if (error && error->code() != ErrorCode::disconnected) error->rethrow();
  }
}

// The previous server may not have read everything that was sent to it.
void ServerLink::resend_state() {
  outbox_.clear();
  for (const egress::Name& name : names_.all()) announce(name);
  for (const auto& awaited : awaited_certificates_) send(awaited->request);
  if (latest_questions_.has_questions()) send(latest_questions_);
}

Task<> ServerLink::keep_receiving(async::Descriptor& server) {
  async::ReadBuffer input(server);
  for (;;) {
    const auto message = co_await async::read_message<egress::ToGateway>(input);
    switch (message.kind_case()) {
      case egress::ToGateway::kSettings: co_await take_settings(server, message.settings()); break;
      case egress::ToGateway::kName:
        // Once the gateway has served the guest, its own names are more recent than the server's.
        if (!config_) names_.restore(message.name());
        break;
      case egress::ToGateway::kConfig: co_await apply(message.config()); break;
      case egress::ToGateway::kCertificate:
        awaited_certificates_.at(0)->pem = message.certificate().pem();
        awaited_certificates_.pop_front();
        has_certificate_.notify_all();
        break;
      case egress::ToGateway::kAnswer: on_answer(message.answer()); break;
      default: throw Error(ErrorCode::unsupported, "the server sent an unknown message");
    }
  }
}

Task<> ServerLink::take_settings(async::Descriptor& server, const egress::Settings& settings) {
  if (!config_) settings_ = settings;
  if (settings.version() == egress::VERSION && settings.SerializeAsString() == settings_.SerializeAsString())
    co_return;
  // Open flows depend on the old settings, so this gateway flushes its messages and exits. The next one gets
  // the new settings.
  const auto lock = co_await sending_.lock();
  co_await server.write(std::exchange(outbox_, {}) + std::exchange(records_, {}));
  throw Error(ErrorCode::unsupported, "the server's settings have changed");
}

void ServerLink::enforce(GatewayConfig config) {
  config_ = std::make_shared<const GatewayConfig>(std::move(config));
  for (Watch& watch : watches_) {
    if (const Decision decision = watch.recheck(*config_); !decision.allowed()) watch.refusal = decision;
  }
  config_changed_.notify_all();
  on_config();
}

Task<> ServerLink::apply(const egress::GatewayConfig& config) {
  enforce(GatewayConfig::parse(settings_, config));
  co_await watch_ended_.until([this] {
    return std::ranges::none_of(watches_, [](const Watch& each) { return each.refusal.has_value(); });
  });
  egress::FromGateway message;
  message.set_applied(config.serial());
  send(message);
}

Task<> ServerLink::while_allowed(Recheck recheck, Task<> work) {
  const auto watch = watches_.insert(watches_.end(), {std::move(recheck)});
  const ScopeGuard end([&] {
    watches_.erase(watch);
    watch_ended_.notify_all();
  });
  co_await async::race(std::move(work),
                       config_changed_.until_or_cancelled([&] { return watch->refusal.has_value(); }));
  // If the caller was cancelled, the second task may have returned first, with the work unfinished.
  co_await async::throw_if_cancelled();
  if (const auto& refusal = watch->refusal)
    throw Refused(reason::kRevoked, "the policy changed, and now " + refusal->why);
}

void ServerLink::send(const egress::FromGateway& message) {
  outbox_ += async::encode_message(message);
  has_output_.notify_all();
}

void ServerLink::note_traffic() {
  if (!outbox_.empty() || monotonic_now() < traffic_reported_at_ + 1s) return;
  traffic_reported_at_ = monotonic_now();
  egress::FromGateway message;
  message.set_traffic(true);
  send(message);
}

void ServerLink::report_questions(egress::Questions questions) {
  *latest_questions_.mutable_questions() = std::move(questions);
  if (outbox_.size() < kMaxOutboxBytes) send(latest_questions_);
}

void ServerLink::announce(const egress::Name& name) {
  egress::FromGateway message;
  *message.mutable_name() = name;
  if (outbox_.size() < kMaxOutboxBytes) send(message);
}

Task<> ServerLink::keep_sending(async::Descriptor& server) {
  for (;;) {
    co_await has_output_.until([this] { return !outbox_.empty() || !records_.empty(); });
    const auto lock = co_await sending_.lock();
    co_await server.write(std::exchange(outbox_, {}) + std::exchange(records_, {}));
  }
}

policy::Address ServerLink::address_for(const policy::Hostname& name, const policy::Rules& rules) {
  const auto [address, new_name] = names_.address_for(name, rules);
  if (new_name) announce(*new_name);
  return address;
}

Task<std::string> ServerLink::certificate_for(std::string host, std::string public_key) {
  constexpr size_t kMaxAwaited = 10'000;
  if (awaited_certificates_.size() >= kMaxAwaited)
    throw Refused(reason::kLimit, "too many certificates are waiting for the server");
  const auto awaited = awaited_certificates_.emplace_back(std::make_shared<AwaitedCertificate>());
  awaited->request.mutable_sign()->set_host(std::move(host));
  awaited->request.mutable_sign()->set_pem(std::move(public_key));
  send(awaited->request);
  co_await has_certificate_.until([&] { return awaited->pem.has_value(); });
  std::string pem = async::take_result(awaited->pem);
  if (pem.empty()) throw Refused(reason::kNotAllowed, "the server would not sign a certificate for it");
  co_return pem;
}

void ServerLink::record(egress::Record record) {
  if (records_.size() > kMiB) {
    ++lost_records_;
    return;
  }
  record.set_lost(std::exchange(lost_records_, 0));
  egress::FromGateway message;
  *message.mutable_record() = std::move(record);
  records_ += async::encode_message(message);
  has_output_.notify_all();
}

}  // namespace airlock::gateway
