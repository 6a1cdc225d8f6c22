#include "node/egress/egress_log.h"

#include <algorithm>

#include "base/text.h"
#include "policy/paths.h"

namespace airlock::node {
namespace {

constexpr size_t kMaxRecordsOfEachKind = 1000;
constexpr size_t kMaxText = 300;

}  // namespace

policy::Traffic with_regular_path(policy::Traffic traffic) {
  if (!policy::is_regular_path(traffic.path)) traffic.path = "/";
  return traffic;
}

std::optional<policy::Traffic> EgressRecord::traffic() const {
  using enum policy::Traffic::Protocol;
  const auto parsed = policy::parse_host(host);
  if (!parsed) return std::nullopt;
  // Only the remedy says which protocol was spoken on an unusual port.
  const auto protocol = kind == "dns"                                  ? dns
                        : remedy.find("https://") != std::string::npos ? https
                        : kind != "request"                            ? tcp
                        : port == 443                                  ? https
                                                                       : http;
  return with_regular_path({protocol, {*parsed, static_cast<std::uint16_t>(port)}, method, path});
}

EgressRecord EgressLog::add(const egress::Record& record) {
  const auto text = [](const std::string& bytes) { return printable(bytes, kMaxText); };
  const char* kind = record.kind() == egress::Record::DNS       ? "dns"
                     : record.kind() == egress::Record::REQUEST ? "request"
                                                                : "connection";
  EgressRecord kept{last_sequence_ + 1 + std::min<std::int64_t>(record.lost(), 1'000'000),
                    now(),
                    kind,
                    text(record.host()),
                    record.port(),
                    text(record.method()),
                    text(record.path()),
                    text(record.reason()),
                    text(record.why()),
                    text(record.remedy())};
  keep(kept);
  return kept;
}

void EgressLog::keep(EgressRecord record) {
  last_sequence_ = record.sequence;
  if (!record.reason.empty()) {
    refused_.push_back(std::move(record));
    if (refused_.size() > kMaxRecordsOfEachKind) refused_.pop_front();
    return;
  }
  // A connection to a port of a client's machine is logged under this name, and needs no rule.
  const auto traffic = record.host == "localhost" ? std::nullopt : record.traffic();
  const bool is_needed = traffic && learner_.add(*traffic);
  if (record.is_evicted) return evicted_.push_back(std::move(record));
  if (is_needed) learned_from_.insert(record.sequence);
  allowed_.push_back(std::move(record));
  if (allowed_.size() <= kMaxRecordsOfEachKind) return;
  allowed_.front().is_evicted = true;
  if (learned_from_.erase(allowed_.front().sequence) > 0) evicted_.push_back(std::move(allowed_.front()));
  allowed_.pop_front();
}

void EgressLog::skip_lost_sequences() {
  last_sequence_ = std::max<std::int64_t>(last_sequence_, now().time_since_epoch().count());
}

std::vector<EgressRecord> EgressLog::after(std::int64_t sequence) const {
  const auto newer = [&](const std::deque<EgressRecord>& records) {
    return std::ranges::subrange(std::ranges::upper_bound(records, sequence, {}, &EgressRecord::sequence),
                                 records.end());
  };
  std::vector<EgressRecord> merged;
  for (const auto* records : {&evicted_, &allowed_, &refused_})
    std::ranges::copy(newer(*records), std::back_inserter(merged));
  std::ranges::sort(merged, {}, &EgressRecord::sequence);
  return merged;
}

}  // namespace airlock::node
