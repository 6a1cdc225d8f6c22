// The lifecycle table: the transitions that a sandbox can go through, and the one procedure that makes any of
// them.
#pragma once

#include "async/condition.h"
#include "store/database.h"

namespace airlock::control {

using store::State;

class StateSet {
 public:
  constexpr StateSet(std::initializer_list<State> states) {
    for (const State state : states) bits_ |= bit(state);
  }

  [[nodiscard]] constexpr bool has(State state) const { return (bits_ & bit(state)) != 0; }

 private:
  static constexpr unsigned bit(State state) { return 1U << static_cast<unsigned>(state); }

  unsigned bits_ = 0;
};

// Whether the guest stops or starts during a transition, so that requests to it have to wait.
enum class TrafficDuringTransition : bool { flows, held };

struct Transition {
  // This is stored with the operation, so it must never change.
  std::string_view kind;
  StateSet from;
  // Unset if the state does not change.
  std::optional<State> to;
  TrafficDuringTransition traffic = TrafficDuringTransition::held;
};

inline constexpr StateSet kAlive = {State::running, State::paused, State::suspended};

inline constexpr Transition kCreate{"create_sandbox", {State::creating}, State::running};
inline constexpr Transition kSetDeadline{
    "set_deadline", {State::running}, {}, TrafficDuringTransition::flows};
inline constexpr Transition kSetRules{"set_rules", kAlive, {}, TrafficDuringTransition::flows};
inline constexpr Transition kSetEgress{"set_egress", kAlive, {}, TrafficDuringTransition::flows};
inline constexpr Transition kPause{"pause_sandbox", {State::running}, State::paused};
inline constexpr Transition kSuspend{"suspend_sandbox", {State::running, State::paused}, State::suspended};
// Makes a suspend by the host permanent, so that the sandbox is not woken again.
inline constexpr Transition kKeepSuspended{kSuspend.kind, {State::suspended}, {}};
inline constexpr Transition kWake{"wake_sandbox", {State::paused, State::suspended}, State::running};
inline constexpr Transition kSnapshot{"snapshot_sandbox", {State::running}, {}};
inline constexpr Transition kFork{"fork_sandbox", {State::running}, {}};
inline constexpr Transition kRollBack{"roll_back_sandbox", kAlive, State::running};
inline constexpr Transition kSetFallback{
    "set_fallback", {State::running, State::paused}, {}, TrafficDuringTransition::flows};
inline constexpr Transition kRecover{"recover_sandbox", {State::running, State::paused}, State::suspended};
inline constexpr Transition kDelete{"delete_sandbox", kAlive, State::deleted};
inline constexpr Transition kExpire{"expire_sandbox", kAlive, State::deleted};
inline constexpr Transition kFail{"fail_sandbox", kAlive, State::failed};

// The sandbox exists, but its state does not allow the operation.
class WrongState : public Error {
 public:
  explicit WrongState(const store::Sandbox& sandbox);
};

// The not-found error for a sandbox that has ended, with the reason.
Error ended_error(const store::Sandbox& sandbox);

// Runs one sandbox's operations: one at a time, in order, each with the next epoch.
//
// An operation is first recorded. It then prepares everything that the new state needs, without harming the
// old state, and commits in one transaction. Afterwards the node is reconciled with whichever record is
// stored. A crash at any point therefore leaves one of the two states intact.
class Lifecycle {
 public:
  // Prepares the new state, and edits the draft of the record.
  using Work = std::function<Task<>(store::Sandbox& draft)>;
  // Frees whatever only `dropped` refers to. It must be idempotent.
  using Reconcile = std::function<Task<>(const store::Sandbox& kept, const store::Sandbox& dropped)>;

  // Returns the details of the operation's lifecycle event, given the resulting record. Empty if there is no
  // event.
  using Describe = std::function<std::string(const store::Sandbox&, const store::Operation&)>;
  // Called for each operation that has ended, once the record shows the result.
  using Report = std::function<void(const store::Operation&)>;
  // Returns the sealed policy that an ended sandbox keeps, which has no credential.
  using RetainPolicy = std::function<std::string(const store::Sandbox&)>;

  Lifecycle(store::Database& database, store::Sandbox record, Reconcile reconcile, Describe describe,
            Report report, RetainPolicy retain_policy = {})
      : database_(database),
        record_(std::move(record)),
        reconcile_(std::move(reconcile)),
        describe_(std::move(describe)),
        report_(std::move(report)),
        retain_policy_(std::move(retain_policy)) {}

  [[nodiscard]] const store::Sandbox& record() const { return record_; }
  // The kind of the operation that is running, or an empty string.
  [[nodiscard]] std::string_view current_operation() const { return current_operation_; }
  // Notified when an operation has ended.
  async::Condition& changed() { return changed_; }
  // These wait until no operation is queued, or none that holds traffic. An operation that the caller begins
  // before it next awaits is then ahead of all such operations.
  Task<> wait_until_idle();
  Task<> wait_until_stable();

  // If this throws, the record is unchanged.
  Task<> change(Transition transition, Work work);
  // Deletes or fails the sandbox. This proceeds even if a full disk prevents recording it at first, because
  // ending sandboxes is what frees space.
  Task<> end(Transition transition, std::string failure = {});
  // Makes the node match the record, after a takeover or after the node was unreachable. `also` runs under
  // the same lock.
  Task<> reconcile(std::function<Task<>()> also = {});
  // Runs work that changes no record, while no operation runs.
  Task<> between_operations(std::function<Task<>()> work);
  [[nodiscard]] bool busy() const { return pending_ > 0; }

  // The time is stored with the next operation.
  void note_use() { record_.used_at = now(); }
  void note_earlier_use(Time time) { record_.used_at = std::max(record_.used_at, time); }

 protected:
  // Call this within an operation, before asking the draft's node for a VM. Until the node is reconciled, the
  // record then says that such a VM may exist.
  Task<> note_start(const store::Sandbox& draft, std::function<void(const store::QuotaUsage&)> check);

 private:
  class QueuedOperation;

  store::Operation begin(const Transition& transition);
  void finish(const store::Operation& operation);
  Task<> retry_best_effort(std::function<Task<>()> work) const;
  Task<> reconcile_against(const store::Sandbox& dropped);

  store::Database& database_;
  store::Sandbox record_;
  Reconcile reconcile_;
  Describe describe_;
  Report report_;
  RetainPolicy retain_policy_;
  std::string_view current_operation_;
  async::Mutex mutex_;
  size_t pending_ = 0;
  size_t holding_traffic_ = 0;
  async::Condition changed_;
};

}  // namespace airlock::control
