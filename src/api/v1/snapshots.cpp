// Snapshots, rollbacks and forks.
#include "api/v1/errors.h"
#include "api/v1/handlers.h"
#include "api/v1/sandboxes.h"
#include "api/v1/search.h"

namespace airlock::api::v1 {
namespace {

json::object describe_snapshot(const store::Snapshot& snapshot) {
  return {{"id", public_id(snapshot.id)},
          {"name", text_or_null(snapshot.name.empty() ? "" : snapshot.name + ":" + snapshot.tag)},
          {"sandbox_id", public_id(snapshot.sandbox)},
          {"sandbox_name", text_or_null(snapshot.sandbox_name)},
          {"memory", snapshot.has_memory},
          {"rolling", snapshot.rolling},
          {"resources", describe(snapshot.resources)},
          {"created_at", format_rfc3339(snapshot.created_at)}};
}

Error no_such_snapshot(const Call& call) {
  return {ErrorCode::not_found, "snapshot " + in_quotes(call.captures.at(0)) + " not found"};
}

// Accepts this API's id, or E2B's id, which always has a tag.
Task<store::Snapshot> snapshot_in_path(Call& call) {
  control::Snapshots& snapshots = call.control.snapshots;
  if (const auto name = TemplateName::parse(call.captures.at(0)); name && name->tag) {
    if (auto found = co_await snapshots.find(call.tenant(), *name)) co_return *std::move(found);
  } else {
    auto found = co_await snapshots.list(call.tenant(), {.id = call.id_in_path<SnapshotId>()});
    if (!found.empty()) co_return std::move(found.front());
  }
  throw no_such_snapshot(call);
}

}  // namespace

Task<json::value> fork_sandbox(Call& call) {
  const store::Sandbox parent = co_await call.control.sandboxes.get(call.tenant(), call.sandbox_in_path());
  const auto timeout = seconds_in(call.body, "timeout");
  json::array results;
  const auto children =
      co_await call.control.factory.fork(call.key(), parent.id, call.body.integer("count").value_or(1),
                                         timeout > 0s ? timeout : parent.rules.lifetime);
  call.audit_children(children);
  for (const control::ForkResult& result : children) {
    const Error* error = std::get_if<Error>(&result);
    results.push_back(error != nullptr
                          ? json::object{{"error", error_reply(call, *error).body}}
                          : json::object{{"sandbox", describe(call, std::get<store::Sandbox>(result))}});
  }
  co_return json::object{{"results", std::move(results)}};
}

Task<json::value> roll_back_sandbox(Call& call) {
  const SandboxId id = call.sandbox_in_path();
  const std::string snapshot = co_await resolve_template_reference(call, call.body.required_text("snapshot"));
  co_return describe(call, co_await call.control.sandboxes.roll_back(call.tenant(), id, snapshot,
                                                                     contents_in(call.body), std::nullopt));
}

Task<json::value> create_snapshot(Call& call) {
  const auto text = call.body.text("name");
  const auto name = text ? std::optional(TemplateName::require(*text)) : std::nullopt;
  const auto snapshot = co_await call.control.sandboxes.snapshot(call.tenant(), call.sandbox_in_path(), name,
                                                                 contents_in(call.body));
  call.audit_detail("snapshot", json::string(public_id(snapshot.id)));
  co_return describe_snapshot(snapshot);
}

Task<json::value> list_snapshots(Call& call) {
  Pager pager(call);
  const store::PageRequest request =
      page_request_in(call, pager, {store::SortField::created, store::SortField::name});
  const store::SnapshotFilter filter{call.sandbox_in_query(), search_text_in(call)};
  const bool wants_total = includes_in(call, {"counts"}).contains("counts");
  for (const auto& [snapshot, position] :
       co_await call.control.snapshots.search(call.tenant(), filter, request))
    pager.add(sort_key_of(position, request), describe_snapshot(snapshot));
  json::value page = pager.page();
  if (wants_total) page.as_object()["total"] = co_await call.control.snapshots.count(call.tenant(), filter);
  co_return page;
}

Task<json::value> get_snapshot(Call& call) { co_return describe_snapshot(co_await snapshot_in_path(call)); }

Task<json::value> delete_snapshot(Call& call) {
  const SnapshotId id = (co_await snapshot_in_path(call)).id;
  if (!co_await call.control.snapshots.remove_one(call.tenant(), id)) throw no_such_snapshot(call);
  co_return done();
}

}  // namespace airlock::api::v1
