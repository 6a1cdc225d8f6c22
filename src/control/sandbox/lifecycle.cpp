#include "control/sandbox/lifecycle.h"

#include "base/failpoint.h"
#include "control/events/sandbox_events.h"

namespace airlock::control {

using store::Sandbox;

namespace {

void failpoint_in(const Transition& transition, std::string_view name) {
  failpoint(fmt::format("{} {}", transition.kind, name));
}

// A save failed because the database does not answer or another replica owns the sandbox. The node is then
// left alone.
bool outcome_is_unknown(const Error& error) {
  return error.code() == ErrorCode::unavailable || error.code() == ErrorCode::conflict;
}

}  // namespace

WrongState::WrongState(const Sandbox& sandbox)
    : Error(ErrorCode::conflict, fmt::format("sandbox {} is {}", sandbox.id.str(), name_of(sandbox.state))) {}

Error ended_error(const Sandbox& sandbox) {
  const std::string why = sandbox.state == State::failed ? "it failed: " + sandbox.failure
                                                         : fmt::format("it is {}", name_of(sandbox.state));
  return {ErrorCode::not_found, fmt::format("sandbox {} not found: {}", sandbox.id.str(), why)};
}

// Counts an operation from when it is queued until it ends.
class Lifecycle::QueuedOperation {
 public:
  QueuedOperation(Lifecycle& owner, TrafficDuringTransition traffic)
      : owner_(owner), holds_(traffic == TrafficDuringTransition::held ? 1 : 0) {
    ++owner_.pending_;
    owner_.holding_traffic_ += holds_;
  }
  QueuedOperation(const QueuedOperation&) = delete;
  QueuedOperation& operator=(const QueuedOperation&) = delete;
  ~QueuedOperation() {
    --owner_.pending_;
    owner_.holding_traffic_ -= holds_;
    owner_.changed_.notify_all();
  }

 private:
  Lifecycle& owner_;
  size_t holds_;
};

Task<> Lifecycle::wait_until_idle() {
  return changed_.until([this] { return pending_ == 0; });
}

Task<> Lifecycle::wait_until_stable() {
  return changed_.until([this] { return holding_traffic_ == 0; });
}

store::Operation Lifecycle::begin(const Transition& transition) {
  if (!transition.from.has(record_.state)) {
    if (kAlive.has(record_.state)) throw WrongState(record_);
    throw ended_error(record_);
  }
  ++record_.epoch;
  current_operation_ = transition.kind;
  return {.id = OperationId::random(), .kind = std::string(transition.kind), .started_at = now()};
}

void Lifecycle::finish(const store::Operation& operation) {
  current_operation_ = {};
  record_.updated_at = now();
  report_(operation);
}

// For steps after the commit, whose failure cannot fail the operation. The next start frees whatever is left
// over.
Task<> Lifecycle::retry_best_effort(std::function<Task<>()> work) const {
  for (int tries = 1; const auto error = co_await async::attempt(work()); ++tries) {
    spdlog::warn("cannot reconcile sandbox {}: {}", record_.id.str(), error->what());
    if (tries == 3 || error->code() == ErrorCode::timed_out || error->code() == ErrorCode::unavailable)
      co_return;
    co_await async::sleep(100ms);
  }
}

Task<> Lifecycle::reconcile_against(const Sandbox& dropped) {
  co_await reconcile_(record_, dropped);
  record_.starting_mib = 0;
}

Task<> Lifecycle::note_start(const Sandbox& draft, std::function<void(const store::QuotaUsage&)> check) {
  record_.node = draft.node;
  record_.starting_mib = draft.resources.memory_mib;
  return database_.sandboxes.record_start(draft, std::move(check));
}

Task<> Lifecycle::change(Transition transition, Work work) {
  const QueuedOperation pending(*this, transition.traffic);
  const auto lock = co_await mutex_.lock();
  store::Operation operation = begin(transition);
  Sandbox draft = record_;
  bool working = false;
  const auto error = co_await async::attempt([&]() -> Task<> {
    co_await database_.sandboxes.save(draft, operation);
    working = true;
    failpoint_in(transition, "recorded");
    co_await work(draft);
    failpoint_in(transition, "prepared");
    draft.state = transition.to.value_or(draft.state);
    draft.used_at = record_.used_at;
    if (draft.failure != record_.failure) operation.cause = draft.failure;
    operation.ended_at = now();
    operation.event = describe_(draft, operation);
    operation.notification = event_for_change(record_, draft, transition.kind);
    working = false;
    co_await store::retry_while_unavailable([&] { return database_.sandboxes.save(draft, operation); });
  }());
  if (error) {
    operation.ended_at = now();
    operation.error = error->what();
    operation.event.clear();
    operation.notification.reset();
  } else {
    std::swap(record_, draft);
  }
  finish(operation);
  if (error && !working && outcome_is_unknown(*error)) error->rethrow();
  if (transition.traffic == TrafficDuringTransition::held) {
    co_await retry_best_effort([&]() -> Task<> {
      if (!error) failpoint_in(transition, "committed");
      co_await reconcile_against(draft);
    });
  }
  if (!error) co_return;
  // This comes after reconciling, which on a full disk frees the space for it.
  co_await async::attempt(database_.sandboxes.save(record_, operation));
  error->rethrow();
}

Task<> Lifecycle::end(Transition transition, std::string failure) {
  const QueuedOperation pending(*this, transition.traffic);
  const auto lock = co_await mutex_.lock();
  store::Operation operation = begin(transition);
  Sandbox other = record_;
  other.state = transition.to == State::failed ? State::failed : State::deleting;
  operation.cause = other.failure = std::move(failure);
  other.vm.reset();
  other.snapshot.reset();
  other.fallback.reset();
  // These may hold the user's credentials, and nothing needs them any more.
  other.env.clear();
  other.sealed_policy = retain_policy_ ? retain_policy_(record_) : "";
  // The first save commits the deletion. After a crash, the next start finishes it.
  Sandbox outcome = other;
  outcome.state = transition.to.value_or(State::deleted);
  operation.event = describe_(outcome, operation);
  operation.notification = event_for_change(record_, outcome, transition.kind);
  const auto error = co_await async::attempt(database_.sandboxes.save(other, operation));
  if (error && outcome_is_unknown(*error)) {
    operation.error = error->what();
    operation.event.clear();
    finish(operation);
    error->rethrow();
  }
  std::swap(record_, other);
  co_await retry_best_effort([&]() -> Task<> {
    failpoint_in(transition, "recorded");
    co_await reconcile_against(other);
  });
  record_.state = outcome.state;
  operation.ended_at = now();
  finish(operation);
  // If both saves were lost, a restart would find the sandbox alive with nothing left of it.
  co_await retry_best_effort([&]() -> Task<> {
    failpoint_in(transition, "settled");
    co_await store::retry_while_unavailable([&] {
      return error ? database_.sandboxes.save(record_, operation)
                   : database_.sandboxes.save_state(record_, operation);
    });
  });
}

Task<> Lifecycle::between_operations(std::function<Task<>()> work) {
  const QueuedOperation pending(*this, TrafficDuringTransition::flows);
  const auto lock = co_await mutex_.lock();
  co_await work();
}

Task<> Lifecycle::reconcile(std::function<Task<>()> also) {
  const QueuedOperation pending(*this, TrafficDuringTransition::held);
  const auto lock = co_await mutex_.lock();
  co_await retry_best_effort([&]() -> Task<> {
    co_await reconcile_against(record_);
    if (also) co_await also();
  });
}

}  // namespace airlock::control
