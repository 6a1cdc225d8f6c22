#include "control/events/audit.h"

#include "base/public_id.h"
#include "control/sandbox/limits.h"
#include "node/egress/egress_json.h"

namespace airlock::control {

using store::AuditRecord;

namespace {

// The limit for each guest and verdict, and for each tenant's requests.
constexpr std::uint32_t kMaxWaitingRecords = 10'000;

// Actions that save or export work, end it, close a leak, or let the operator raise a limit.
bool is_allowed_when_full(std::string_view action) {
  constexpr auto kActions = std::to_array<std::string_view>(
      {"sandbox.suspend", "sandbox.pause", "sandbox.update", "sandbox.wake", "sandbox.connect", "policy.set",
       "secret.set", "file.read", "archive.read", "volume.connect", "volume.read", "volume.remove",
       "process.kill", "process.signal", "key.revoke", "tenant.update", "node.drain", "node.resume",
       "storage.prune"});
  return action.ends_with(".delete") || std::ranges::count(kActions, action) > 0;
}

bool any_tenant(const TenantId& /*tenant*/) { return true; }

// A malformed record must not prevent later records from being read.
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
          {"key_id", or_null(record.key ? public_id(*record.key) : "")},
          {"key_name", or_null(record.key_name)},
          {"request_id", or_null(record.request)},
          {"sandbox_id", or_null(record.sandbox ? public_id(*record.sandbox) : "")},
          {"metadata", record.metadata.empty() ? json::value() : json::parse(record.metadata)},
          {"details", parsed_or_text(record.details)},
          {"error", or_null(record.error)}};
}

json::value truncated_for_audit(const json::value& value) {
  const std::string text = serialize(value);
  if (text.size() > kMaxAuditValueBytes)
    return json::string(valid_utf8(text.substr(0, kMaxAuditValueBytes)) + "...");
  json::parse_options shallow;
  shallow.max_depth = 8;
  return parsed_or_text(text, shallow) == value ? value : json::string(valid_utf8(text));
}

std::uint32_t hourly_egress_limit(std::uint32_t default_limit, std::int64_t tenants_bytes,
                                  std::int64_t tenants_limit) {
  if (tenants_bytes >= tenants_limit / 4 * 3) return 0;
  return tenants_bytes >= tenants_limit / 2 ? (default_limit + 99) / 100 : default_limit;
}

Task<> Audit::start(Fleet& fleet, async::TaskScope& tasks) {
  if (const auto days = options_.days) {
    // On a full disk the server still starts. Nothing is erased until the period has been stored.
    if (!co_await async::attempt(file_.set_retention(*days))) options_.days.reset();
  } else if (co_await file_.has_records_without_retention()) {
    spdlog::info("the audit records of earlier releases are kept until a server is given --audit-days");
  }
  co_await read_sizes();
  tasks.spawn("writing the audit log", keep_writing());
  tasks.spawn("auditing egress", keep_recording_egress(fleet));
  tasks.spawn("pruning the audit log", keep_pruning());
}

std::int64_t Audit::bytes_of(const TenantId& tenant) const {
  return (stored_bytes_.contains(tenant) ? stored_bytes_.at(tenant) : 0) +
         (backlogs_.contains(tenant) ? backlogs_.at(tenant).bytes : 0);
}

std::int64_t Audit::limit_of(const TenantId& tenant) const {
  const auto found = tenants_.all().find(tenant);
  return tenant_byte_limit(found == tenants_.all().end() ? store::Quota() : found->second.quota,
                           options_.limit_mib);
}

void Audit::require_room(const store::Key& key, std::string_view action) {
  const bool is_behind = backlogs_[key.tenant].records >= kMaxWaitingRecords;
  if (!is_behind && !is_full(key.tenant)) return;
  if (is_allowed_when_full(action) && allowances_.try_emplace(key.id, 0.2, 2000).first->second.try_take())
    return;
  if (is_behind) {
    throw Error(
        ErrorCode::exhausted,
        fmt::format("{} of the tenant's audit records wait for the disk, which may be full; try again later",
                    kMaxWaitingRecords));
  }
  throw Error(
      ErrorCode::over_quota,
      fmt::format("the tenant's audit records have reached their limit of {} MiB, so new work is "
                  "refused; the operator can raise --max-audit-size or the quota of storage, whichever "
                  "is less, or lower --audit-days",
                  limit_of(key.tenant) / 1024 / 1024));
}

void Audit::add(AuditRecord record) {
  if (const auto found = tenants_.all().find(record.tenant); found != tenants_.all().end())
    record.tenant_name = found->second.name;
  if (const store::Key* key = record.key ? keys_.find_including_expired(*record.key) : nullptr)
    record.key_name = key->name;
  if (record.time == Time()) record.time = now();
  Backlog& backlog = backlogs_[record.tenant];
  backlog.bytes += store::stored_size(record);
  if (!record.request.empty()) ++backlog.records;
  waiting_.push_back(std::move(record));
  added_.notify_all();
}

void Audit::add_counted(AuditRecord record, RefusalLogging rule) {
  const bool has_room = !is_full(record.tenant) && backlogs_[record.tenant].records < kMaxWaitingRecords;
  if (!refusals_.count(record, has_room || rule == RefusalLogging::all ? rule : RefusalLogging::none))
    add(std::move(record));
}

void Audit::track(const store::Sandbox& sandbox) {
  subjects_.push_back({sandbox.tenant, sandbox.id, serialize(typed_metadata(sandbox))});
}

void Audit::untrack(const store::Sandbox& sandbox) {
  if (sandbox.ended() || sandbox.state == store::State::creating)
    subjects_.push_back({sandbox.tenant, sandbox.id, serialize(typed_metadata(sandbox)), true});
}

void Audit::add_decision(const node::EgressDecision& decision) {
  const Source source{decision.tenant, decision.sandbox};
  const bool allowed = decision.record.reason.empty();
  const Verdict verdict = allowed ? Verdict::allowed : Verdict::refused;
  metrics_.count_decision(allowed);
  if (decision.lost > 0) drop(source, std::min<std::uint64_t>(decision.lost, UINT32_MAX));
  std::uint32_t& count = this_hour_[{source, verdict}];
  std::uint32_t& waiting = waiting_counts_[{source, verdict}];
  if (count >=
          hourly_egress_limit(options_.egress_limit, bytes_of(decision.tenant), limit_of(decision.tenant)) ||
      waiting >= kMaxWaitingRecords)
    return drop(source, 1);
  ++count;
  ++waiting;
  json::object details = node::to_json({decision.record}).at(0).as_object();
  details.erase("sequence");
  details.erase("time");
  if (json::value* path = details.if_contains("path"))
    *path = secrets_.masker_for(decision.tenant).mask_json(*path, kMaxAuditValueBytes);
  add({.tenant = decision.tenant,
       .key = decision.creator,
       .sandbox = decision.sandbox,
       .action = allowed ? "egress.allow" : "egress.refuse",
       .details = serialize(details)});
}

void Audit::drop(const Source& source, std::uint64_t count) {
  dropped_[source] += count;
  metrics_.count_audit_records(0, count);
}

void Audit::report_drops(const std::function<bool(const TenantId&)>& of_tenant) {
  std::erase_if(dropped_, [&](const auto& each) {
    const auto& [source, count] = each;
    if (!of_tenant(source.first)) return false;
    add({.tenant = source.first,
         .sandbox = source.second,
         .action = "audit.drop",
         .details = serialize(json::object{{"count", count}})});
    return true;
  });
}

void Audit::report_refusals(const std::function<bool(const TenantId&)>& of_tenant) {
  for (AuditRecord& record : refusals_.take_counts(of_tenant)) add(std::move(record));
}

Task<> Audit::flush() {
  report_drops(any_tenant);
  report_refusals(any_tenant);
  return write_waiting();
}

Task<> Audit::read_sizes() {
  const auto lock = co_await writing_.lock();
  stored_bytes_ = co_await file_.bytes_by_tenant();
}

Task<> Audit::write_waiting() {
  const auto lock = co_await writing_.lock();
  if (waiting_.empty()) co_return;
  auto subjects = std::exchange(subjects_, {});
  auto records = std::exchange(waiting_, {});
  const Counts counts = std::exchange(waiting_counts_, {});
  // Not async::attempt(), because a caller that has been cancelled cannot await anything more.
  try {
    co_await file_.append(subjects, records);
  } catch (const std::exception&) {
    subjects_.insert(subjects_.begin(), subjects.begin(), subjects.end());
    waiting_.insert(waiting_.begin(), records.begin(), records.end());
    for (const auto& [verdict, count] : counts) waiting_counts_[verdict] += count;
    throw;
  }
  for (const AuditRecord& record : records) {
    Backlog& backlog = backlogs_[record.tenant];
    backlog.bytes -= store::stored_size(record);
    if (!record.request.empty()) --backlog.records;
    stored_bytes_[record.tenant] += store::stored_size(record);
  }
  metrics_.count_audit_records(records.size(), 0);
  ++batches_;
  written_.notify_all();
}

Task<> Audit::keep_writing() {
  for (;;) {
    co_await added_.until([this] { return !waiting_.empty(); });
    // Lets a batch collect, and keeps this flush from delaying the operation that caused it.
    co_await async::sleep(200ms);
    if (const auto error = co_await async::attempt(write_waiting())) {
      spdlog::error("cannot write the audit log: {}", error->what());
      co_await async::sleep(5s);
    }
  }
}

Task<> Audit::keep_recording_egress(Fleet& fleet) {
  for (;;) {
    for (const node::EgressDecision& decision : co_await fleet.decisions()) add_decision(decision);
  }
}

void Audit::warn_of_full_tenants() const {
  for (const auto& [id, tenant] : tenants_.all()) {
    if (const std::int64_t percent = bytes_of(id) * 100 / limit_of(id); percent >= 80)
      spdlog::warn("the audit records of tenant {} are at {}% of the limit at which it is refused new work",
                   in_quotes(tenant.name), percent);
  }
}

Task<> Audit::keep_pruning() {
  // The counts of a tenant that is at its limit are written only once an hour.
  const auto has_room = [this](const TenantId& tenant) { return !is_full(tenant); };
  for (;;) {
    const auto error = co_await async::attempt([&]() -> Task<> {
      if (const auto days = options_.days) co_await file_.set_retention(*days);
      options_.days.reset();
      co_await file_.erase_expired();
      co_await read_sizes();
    }());
    if (error) spdlog::warn("cannot erase old audit records: {}", error->what());
    warn_of_full_tenants();
    this_hour_.clear();
    for (Duration passed = 10s; passed <= 1h; passed += 10s) {
      co_await async::sleep(10s);
      report_drops(has_room);
      if (passed % 1min == 0s) report_refusals(has_room);
      // Sandboxes' metadata counts too, and so does what other replicas write.
      co_await async::attempt(read_sizes());
    }
    report_drops(any_tenant);
    report_refusals(any_tenant);
  }
}

Task<std::vector<AuditRecord>> Audit::read(store::AuditQuery query) {
  // On a full disk, the records that are stored can still be read.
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
