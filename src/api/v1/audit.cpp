// The audit log, and the stream of lifecycle events that is read from it.
#include "api/v1/event_stream.h"
#include "api/v1/handlers.h"
#include "api/v1/paging.h"
#include "api/v1/tenants.h"

namespace airlock::api::v1 {
namespace {

json::object event_of(const store::AuditRecord& record) {
  const json::object whole = control::to_json(record);
  json::object event = {{"type", "sandbox"}, {"seq", record.sequence}};
  for (const char* name : {"time", "sandbox_id", "metadata", "error"}) event[name] = whole.at(name);
  for (const char* name : {"kind", "state"}) event[name] = whole.at("details").at(name);
  return event;
}

Task<> follow_lifecycle(Call& call, store::AuditQuery query) {
  for (;;) {
    std::optional<std::vector<store::AuditRecord>> records;
    co_await async::race(async::store_result(call.control.audit.await(query), records),
                         async::sleep(kHeartbeat));
    if (!records) {
      co_await send_event(call, {});
      continue;
    }
    for (const store::AuditRecord& record : *records) {
      co_await send_event(call, event_of(record));
      query.after = record.sequence;
    }
  }
}

}  // namespace

Task<json::value> read_audit(Call& call) {
  const std::string order = call.target.parameter("order").value_or("oldest");
  Call::require_choice("order", order, {"oldest", "newest"});
  store::AuditQuery query{.sandbox = call.sandbox_in_query(),
                          .action = call.target.parameter("action"),
                          .after = call.unsigned_parameter("after").value_or(0),
                          .limit = limit_in(call),
                          .before = call.unsigned_parameter("before").value_or(INT64_MAX),
                          .newest_first = order == "newest"};
  if (const auto name = call.target.parameter("tenant"); name == "*") {
    call.require_operator_tenant();
  } else {
    query.tenant = tenant_to_manage(call, name);
  }
  json::array records;
  for (const store::AuditRecord& record : co_await call.control.audit.read(query))
    records.push_back(control::to_json(record));
  co_return json::object{{"data", std::move(records)}};
}

Task<json::value> stream_lifecycle(Call& call) {
  store::AuditQuery query{
      .tenant = call.tenant(), .sandbox = call.sandbox_in_query(), .action = control::kLifecycleAction};
  const auto after = call.last_event_id() ? call.last_event_id() : call.unsigned_parameter("after");
  query.after = after ? *after : co_await call.control.audit.latest();
  co_await begin_events(call);
  // This gives the client a position to resume from, even if no event follows.
  co_await send_event(call, {{"type", "attached"}, {"seq", query.after}});
  co_await call.while_client_waits(follow_lifecycle(call, query));
  co_return nullptr;
}

}  // namespace airlock::api::v1
