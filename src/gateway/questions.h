// Under a policy that asks, traffic that no rule covers waits here for the user's answer. Nothing is resolved
// or dialed for it meanwhile.
//
// A destination has at most one open question, which names the first traffic that was held for it. "Once"
// lets through one request or connection equal to that one, so a guest cannot attach another to it. A no, or
// the end of the time limit, refuses all that is held for the destination.
//
// A question outlives the client that caused it, since many clients time out and retry before a person
// answers. Traffic whose client has left is never sent, because its retry would then be a duplicate.
#pragma once

#include "async/token_bucket.h"
#include "gateway/server_link.h"

namespace airlock::gateway {

enum class Approval : bool { none, once };

// Applies `decide` to the rules that hold for traffic with that approval.
template <class Decide>
Decision decide_with(Approval approval, const policy::Rules& rules, Decide decide) {
  Decision decision = decide(rules);
  if (approval == Approval::none || decision.reason != reason::kNotAllowed) return decision;
  decision = decide(rules.after_approval());
  if (decision.allowed()) decision.why = "it was approved once";
  return decision;
}

// What it means if a client has closed only its own direction.
enum class HalfClose : bool { keeps_waiting, leaves };
bool has_hung_up(int socket, HalfClose half_close);

class Questions {
 public:
  explicit Questions(ServerLink& server_link);

  // Returns Approval::none as soon as the policy itself decides, either way. Throws Refused if the answer is
  // no, if there is none in time, or if the guest has asked too much.
  Task<Approval> hold(Traffic traffic, std::function<bool()> has_left);
  Task<> keep_expiring();

 private:
  struct Question {
    std::uint64_t id;
    Traffic traffic;
    Time asked_at;
    Time expires_at;
  };

  struct Waiter {
    Traffic traffic;
    std::function<bool()> has_left;
    Approval approval = Approval::none;
    // Why it is refused, if it is.
    std::string_view refusal;
  };

  struct Remembered {
    Traffic traffic;
    Instant until;
  };

  [[nodiscard]] const policy::Rules& rules() const { return server_link_.config()->rules; }
  void open_unless_open(const Traffic& traffic);
  void take_answer(const egress::Answer& answer);
  void approve_once(const Traffic& traffic);
  bool take_unused_approval(const Traffic& traffic);
  void refuse_waiters(const Destination& destination, std::string_view why);
  void close_where(const std::function<bool(const Question&)>& should_close);
  void report();

  ServerLink& server_link_;
  std::vector<Question> open_;
  std::list<Waiter> waiters_;
  std::vector<Remembered> declined_;
  std::vector<Remembered> unused_approvals_;
  // Each no takes a token, and no question is opened while there is none.
  async::TokenBucket declines_{1.0 / 60, 10};
  // Starts from the clock, so that a late answer to an earlier gateway matches nothing.
  std::uint64_t next_id_;
  async::Condition changed_;
};

}  // namespace airlock::gateway
