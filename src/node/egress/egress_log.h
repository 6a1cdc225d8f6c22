// The latest decisions of one sandbox's gateway. Refusals are stored separately, so that allowed traffic
// cannot push them out. An allowed record that taught the learner something is never dropped, so a copy of
// the log yields the same learned policy.
#pragma once

#include <deque>
#include <vector>

#include "base/clock.h"
#include "policy/learner.h"
#include "proto/gateway.pb.h"

namespace airlock::node {

// All text is printable, whatever the guest sent.
struct EgressRecord {
  // Returns nothing if the host is malformed.
  [[nodiscard]] std::optional<policy::Traffic> traffic() const;

  // Counts from 1, and only grows. A gap means that records were dropped, or may have been.
  std::int64_t sequence = 0;
  Time time;
  std::string kind;
  std::string host;
  std::uint32_t port = 0;
  std::string method;
  std::string path;
  // Empty if the traffic was allowed.
  std::string reason;
  std::string why;
  std::string remedy;
  // The record is too old for the log that users read, and is kept only for the learner.
  bool is_evicted = false;
};

// A guest can craft a path that takes long to match, so the server judges "/" in its place.
policy::Traffic with_regular_path(policy::Traffic traffic);

class EgressLog {
 public:
  EgressRecord add(const egress::Record& record);
  // Appends a record that already has its sequence number, which must be the highest so far.
  void keep(EgressRecord record);
  [[nodiscard]] std::vector<EgressRecord> after(std::int64_t sequence) const;
  // For a log whose latest records may have been lost. Their numbers may have been served, so numbering goes
  // on from the clock's microseconds, which no count of records has overtaken.
  void skip_lost_sequences();

  [[nodiscard]] std::int64_t last_sequence() const { return last_sequence_; }
  [[nodiscard]] std::optional<Time> last_refusal_time() const {
    return refused_.empty() ? std::nullopt : std::optional(refused_.back().time);
  }
  [[nodiscard]] const policy::Learner& learner() const { return learner_; }

 private:
  std::int64_t last_sequence_ = 0;
  policy::Learner learner_;
  // The sequence numbers in `allowed_` that the learner needs.
  std::set<std::int64_t> learned_from_;
  std::deque<EgressRecord> evicted_;
  std::deque<EgressRecord> allowed_;
  std::deque<EgressRecord> refused_;
};

}  // namespace airlock::node
