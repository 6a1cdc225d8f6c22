#include "gateway/questions.h"

#include <fmt/format.h>
#include <poll.h>

#include "base/scope_guard.h"

namespace airlock::gateway {
namespace {

// Long enough for a client's retries.
constexpr Duration kRememberNo = 5min;
constexpr Duration kRememberUnusedApproval = 30s;
constexpr size_t kMaxText = 512;

constexpr std::string_view kDeclined = "the answer was no";

Refused not_approved(std::string_view why) {
  return {reason::kNotAllowed, fmt::format("no rule allows it, and {}", why)};
}

}  // namespace

bool has_hung_up(int socket, HalfClose half_close) {
  // poll() reports a reset whatever is asked for.
  pollfd state{.fd = socket, .events = static_cast<short>(half_close == HalfClose::leaves ? POLLRDHUP : 0)};
  return ::poll(&state, 1, 0) > 0;
}

Questions::Questions(ServerLink& server_link)
    : server_link_(server_link), next_id_(static_cast<std::uint64_t>(now().time_since_epoch().count())) {
  server_link.on_answer = [this](const egress::Answer& answer) { take_answer(answer); };
  server_link.on_config = [this] {
    close_where([this](const Question& each) { return !rules().would_ask(each.traffic); });
    changed_.notify_all();
  };
}

Task<Approval> Questions::hold(Traffic traffic, std::function<bool()> has_left) {
  const auto waiter = waiters_.insert(waiters_.end(), {traffic, std::move(has_left)});
  const ScopeGuard leave([&] { waiters_.erase(waiter); });
  while (rules().would_ask(traffic)) {
    if (take_unused_approval(traffic)) co_return Approval::once;
    open_unless_open(traffic);
    co_await changed_.wait();
    if (!waiter->refusal.empty()) throw not_approved(waiter->refusal);
    if (waiter->has_left()) throw not_approved("the client left before there was an answer");
    if (waiter->approval == Approval::once) co_return Approval::once;
  }
  co_return Approval::none;
}

void Questions::open_unless_open(const Traffic& traffic) {
  const auto has_same_destination = [&](const auto& each) {
    return each.traffic.destination == traffic.destination;
  };
  if (std::ranges::any_of(open_, has_same_destination)) return;
  std::erase_if(declined_, [](const Remembered& each) { return each.until < monotonic_now(); });
  if (std::ranges::any_of(declined_, has_same_destination)) throw not_approved(kDeclined);
  if (open_.size() >= egress::MAX_QUESTIONS || declines_.time_until_next() > 0s)
    throw not_approved("the sandbox has asked too many questions");
  open_.push_back({next_id_++, traffic, now(), now() + rules().sandbox.ask_timeout});
  report();
}

void Questions::take_answer(const egress::Answer& answer) {
  const auto found = std::ranges::find(open_, answer.question(), &Question::id);
  if (found == open_.end()) return;
  if (answer.approve_once()) {
    approve_once(found->traffic);
  } else {
    declines_.take(1);
    declined_.push_back({found->traffic, monotonic_now() + kRememberNo});
    refuse_waiters(found->traffic.destination, kDeclined);
  }
  close_where([&](const Question& each) { return each.id == answer.question(); });
}

void Questions::approve_once(const Traffic& traffic) {
  const auto waiter = std::ranges::find_if(waiters_, [&](const Waiter& each) {
    return each.traffic == traffic && each.approval == Approval::none && !each.has_left();
  });
  if (waiter != waiters_.end()) {
    waiter->approval = Approval::once;
  } else {
    unused_approvals_.push_back({traffic, monotonic_now() + kRememberUnusedApproval});
  }
}

bool Questions::take_unused_approval(const Traffic& traffic) {
  std::erase_if(unused_approvals_, [](const Remembered& each) { return each.until < monotonic_now(); });
  const auto found = std::ranges::find(unused_approvals_, traffic, &Remembered::traffic);
  if (found == unused_approvals_.end()) return false;
  unused_approvals_.erase(found);
  return true;
}

void Questions::refuse_waiters(const Destination& destination, std::string_view why) {
  for (Waiter& waiter : waiters_) {
    if (waiter.traffic.destination == destination && waiter.approval == Approval::none) waiter.refusal = why;
  }
}

Task<> Questions::keep_expiring() {
  for (;;) {
    co_await changed_.until([this] { return !open_.empty(); });
    co_await async::sleep(250ms);
    const auto has_expired = [time = now()](const Question& each) { return each.expires_at <= time; };
    for (const Question& question : open_) {
      if (has_expired(question)) refuse_waiters(question.traffic.destination, "nobody answered in time");
    }
    close_where(has_expired);
  }
}

void Questions::close_where(const std::function<bool(const Question&)>& should_close) {
  if (std::erase_if(open_, should_close) > 0) report();
}

void Questions::report() {
  egress::Questions message;
  for (const Question& question : open_) {
    const Traffic& traffic = question.traffic;
    egress::Question& each = *message.add_open();
    each.set_id(question.id);
    each.set_protocol(static_cast<std::uint32_t>(traffic.protocol));
    each.set_host(text_of(traffic.destination.host));
    each.set_port(traffic.destination.port);
    each.set_method(traffic.method.substr(0, kMaxText));
    each.set_path(traffic.path.substr(0, kMaxText));
    each.set_is_websocket(traffic.is_websocket);
    each.set_asked_at(question.asked_at.time_since_epoch().count());
    each.set_expires_at(question.expires_at.time_since_epoch().count());
  }
  server_link_.report_questions(std::move(message));
  changed_.notify_all();
}

}  // namespace airlock::gateway
