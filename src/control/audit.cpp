#include "control/audit.h"

#include "control/shown_ids.h"
#include "node/egress_json.h"

namespace airlock::control {

using store::AuditRecord;

namespace {

// No record may keep those after it from being read.
json::value parsed_or_text(const std::string& text, const json::parse_options& options = {}) {
  boost::system::error_code malformed;
  json::value value = json::parse(text, malformed, {}, options);
  return malformed ? json::object{{"text", valid_utf8(text)}} : std::move(value);
}

}  // namespace

json::object to_json(const AuditRecord& record) {
  const auto or_null = [](const std::string& text) {
    return text.empty() ? json::value() : json::value(text);
  };
  return {{"sequence", record.sequence},
          {"time", format_rfc3339(record.time)},
          {"action", record.action},
          {"tenant", record.tenant_name},
          {"key_id", or_null(record.key ? shown(*record.key) : "")},
          {"key_name", or_null(record.key_name)},
          {"request_id", or_null(record.request)},
          {"sandbox_id", or_null(record.sandbox ? shown(*record.sandbox) : "")},
          {"metadata", record.metadata.empty() ? json::value() : json::parse(record.metadata)},
          {"details", parsed_or_text(record.details)},
          {"error", or_null(record.error)}};
}

json::value abridged(const json::value& value) {
  constexpr size_t kMaxBytes = 4096;
  const std::string text = serialize(value);
  if (text.size() > kMaxBytes) return json::string(valid_utf8(text.substr(0, kMaxBytes)) + "...");
  json::parse_options shallow;
  shallow.max_depth = 8;
  return parsed_or_text(text, shallow) == value ? value : json::string(valid_utf8(text));
}

void Audit::start(Fleet& fleet) {
  async::detach("writing the audit log", keep_writing());
  async::detach("auditing egress", keep_taking(fleet));
  async::detach("keeping the audit log", keep_house());
}

void Audit::add(AuditRecord record) { enqueue(std::move(record), Lane::asked); }

void Audit::meet(const store::Sandbox& sandbox) {
  met_.insert(sandbox.id);
  subjects_.push_back({sandbox.tenant, sandbox.id, serialize(shown_metadata(sandbox))});
}

void Audit::part_from(const store::Sandbox& sandbox) {
  met_.erase(sandbox.id);
  if (sandbox.ended() || sandbox.state == store::State::creating)
    subjects_.push_back({sandbox.tenant, sandbox.id, serialize(shown_metadata(sandbox)), true});
}

void Audit::enqueue(AuditRecord record, Lane lane) {
  constexpr std::uint32_t kMaxWaiting = 10'000;
  // A client can name any sandbox, so one that does not exist gets no room of its own.
  const Source source{record.tenant, record.sandbox && (lane != Lane::asked || met_.contains(*record.sandbox))
                                         ? record.sandbox
                                         : std::nullopt};
  std::uint32_t& count = waiting_counts_[{source, lane}];
  if (count >= kMaxWaiting) return drop(source, 1);
  ++count;
  name_and_keep(std::move(record));
}

void Audit::name_and_keep(AuditRecord record) {
  if (const auto found = tenants_.all().find(record.tenant); found != tenants_.all().end())
    record.tenant_name = found->second.name;
  if (const store::Key* key = record.key ? keys_.find(*record.key) : nullptr) record.key_name = key->name;
  record.time = now();
  waiting_.push_back(std::move(record));
  added_.notify_all();
}

void Audit::add_decision(const node::Decision& decision) {
  const Source source{decision.tenant, decision.sandbox};
  const bool allowed = decision.record.reason.empty();
  const Lane lane = allowed ? Lane::allowed : Lane::refused;
  metrics_.count_decision(allowed);
  if (decision.lost > 0) drop(source, std::min<std::uint64_t>(decision.lost, UINT32_MAX));
  std::uint32_t& count = this_hour_[{source, lane}];
  if (count == options_.egress_limit) return drop(source, 1);
  ++count;
  json::object details = node::to_json({decision.record}).at(0).as_object();
  details.erase("sequence");
  details.erase("time");
  enqueue({.tenant = decision.tenant,
           .key = decision.creator,
           .sandbox = decision.sandbox,
           .action = allowed ? "egress.allow" : "egress.refuse",
           .details = serialize(details)},
          lane);
}

void Audit::drop(const Source& source, std::uint64_t count) {
  dropped_[source] += count;
  metrics_.count_audit_records(0, count);
}

void Audit::report_drops() {
  for (const auto& [source, count] : std::exchange(dropped_, {})) {
    name_and_keep({.tenant = source.first,
                   .sandbox = source.second,
                   .action = "audit.drop",
                   .details = serialize(json::object{{"count", count}})});
  }
}

Task<> Audit::flush() {
  report_drops();
  return write_waiting();
}

Task<> Audit::write_waiting() {
  const auto turn = co_await writing_.lock();
  if (waiting_.empty()) co_return;
  auto subjects = std::exchange(subjects_, {});
  auto records = std::exchange(waiting_, {});
  const Counts counts = std::exchange(waiting_counts_, {});
  // Caught in place, since a caller that has been cancelled can await nothing more.
  try {
    co_await file_.append(subjects, records);
  } catch (const std::exception&) {
    subjects_.insert(subjects_.begin(), subjects.begin(), subjects.end());
    waiting_.insert(waiting_.begin(), records.begin(), records.end());
    for (const auto& [lane, count] : counts) waiting_counts_[lane] += count;
    throw;
  }
  metrics_.count_audit_records(records.size(), 0);
  ++batches_;
  written_.notify_all();
}

Task<> Audit::keep_writing() {
  for (;;) {
    co_await added_.until([this] { return !waiting_.empty(); });
    // Lets a batch gather, and keeps this sync out of the way of the operation that caused it.
    co_await async::sleep(200ms);
    if (const auto error = co_await async::attempt(write_waiting())) {
      spdlog::error("cannot write the audit log: {}", error->what());
      co_await async::sleep(5s);
    }
  }
}

Task<> Audit::keep_taking(Fleet& fleet) {
  for (;;) {
    for (const node::Decision& decision : co_await fleet.decisions()) add_decision(decision);
  }
}

Task<> Audit::keep_house() {
  for (;;) {
    if (const auto error = co_await async::attempt(
            file_.erase_before(options_.days > 0 ? now() - std::chrono::days(options_.days) : Time())))
      spdlog::warn("cannot forget old audit records: {}", error->what());
    this_hour_.clear();
    for (Duration passed{}; passed < 1h; passed += 10s) {
      co_await async::sleep(10s);
      report_drops();
    }
  }
}

Task<std::vector<AuditRecord>> Audit::read(store::AuditQuery query) {
  // On a full disk, what is there can still be read.
  co_await async::attempt(write_waiting());
  co_return co_await file_.read(std::move(query));
}

Task<std::int64_t> Audit::latest() {
  co_await async::attempt(write_waiting());
  co_return co_await file_.last_sequence();
}

Task<std::vector<AuditRecord>> Audit::await(store::AuditQuery query) {
  for (;;) {
    const std::uint64_t seen = batches_;
    if (auto found = co_await file_.read(query); !found.empty()) co_return found;
    co_await async::race(written_.until([&] { return batches_ != seen; }),
                         file_.is_shared() ? async::sleep(500ms) : async::forever());
  }
}

}  // namespace airlock::control
