// Changes to a sandbox that are accepted first, and asked after later.
#include "api/v1/errors.h"
#include "api/v1/handlers.h"
#include "api/v1/sandboxes.h"

namespace airlock::api::v1 {
namespace {

struct OpenErrand {
  store::Errand record;
  async::Condition ended;
};

json::object describe_errand(const store::Errand& errand) {
  const bool failed = !errand.error_code.empty();
  const char* state = !errand.ended_at ? "running" : failed ? "failed" : "succeeded";
  const std::string_view action = split_once(errand.kind, '_').first;
  const json::object result = {{"type", "sandbox"},
                               {"sandbox_id", shown(errand.sandbox)},
                               {"state", name_of(errand.goal)},
                               {"action", text_or_null(action == "create" ? "" : action)},
                               {"controller_response", nullptr}};
  const json::object error = {{"code", errand.error_code}, {"message", errand.error}};
  return {{"id", shown(errand.id)},
          {"kind", errand.kind},
          {"state", state},
          {"target_type", "sandbox"},
          {"target_id", shown(errand.sandbox)},
          {"progress_message", failed ? errand.error : state},
          {"terminal_error_code", text_or_null(errand.error_code)},
          {"terminal_error", failed ? json::value(error) : json::value()},
          {"result", errand.ended_at && !failed ? json::value(result) : json::value()},
          {"created_at", format_rfc3339(errand.created_at)},
          {"started_at", format_rfc3339(errand.created_at)},
          {"completed_at", text_or_null(errand.ended_at ? format_rfc3339(*errand.ended_at) : "")},
          {"updated_at", format_rfc3339(errand.ended_at.value_or(errand.created_at))}};
}

// To find it as it was to be is no failure.
bool is_as_wanted(const store::Sandbox& sandbox, store::State goal, const Error& error) {
  if (goal == store::State::deleted) return sandbox.ended() && sandbox.state != store::State::failed;
  // The host will wake one that it suspended. One that crashed during its suspend has lost its memory.
  return sandbox.state == goal && sandbox.owed == 0s &&
         (!sandbox.crashed || error.fault() == Fault::conflict);
}

Task<> carry_out(const Core& core, Memory& memory, std::shared_ptr<OpenErrand> open,
                 std::function<Task<>()> work) {
  store::Errand errand = open->record;
  const auto turn = co_await memory.errands.lock(errand.sandbox.str());
  const auto error = co_await async::attempt(work());
  std::optional<store::Sandbox> after;
  if (error)
    co_await async::attempt(async::keep_result(core.sandboxes.inspect(errand.tenant, errand.sandbox), after));
  if (error && !(after && is_as_wanted(*after, errand.goal, *error))) {
    // SPACE's clients take no code here that its stable tier lacks.
    errand.error_code =
        error->fault() == Fault::over_quota ? "failed_precondition" : spelling_of(error->fault()).code;
    errand.error = valid_utf8(error->what());
  }
  errand.ended_at = now();
  while (const auto unwritten = co_await async::attempt(core.services.database.put_errand(errand))) {
    spdlog::warn("cannot record the end of {}: {}", shown(errand.id), unwritten->what());
    if (now() - errand.created_at > 1h) break;
    co_await async::sleep(5s);
  }
  open->record = errand;
  open->ended.notify_all();
}

// `change` is given the core, the tenant and the sandbox.
template <class Change>
Answer change_sandbox(Call& call, const control::Transition& transition, Change change) {
  const SandboxId id = (co_await call.sandboxes.inspect(call.tenant(), call.sandbox_in_path())).id;
  co_return co_await run_operation(call, id, transition,
                                   [&sandboxes = call.sandboxes, tenant = call.tenant(), id, change] {
                                     return std::invoke(change, sandboxes, tenant, id);
                                   });
}

}  // namespace

Answer run_operation(Call& call, SandboxId sandbox, const control::Transition& transition,
                     std::function<Task<>()> work) {
  const auto open = std::make_shared<OpenErrand>(
      store::Errand{call.tenant(), OperationId::random_uuid(), sandbox, std::string(transition.kind),
                    transition.to.value_or(store::State::running), now()});
  json::object accepted = {{"operation_id", shown(open->record.id)}, {"sandbox_id", shown(sandbox)}};
  const auto unrecorded = co_await async::attempt(call.core.services.database.put_errand(open->record));
  // On a full disk, deleting sandboxes is what makes room.
  if (unrecorded && transition.kind != control::kDelete.kind) unrecorded->rethrow();
  co_await async::attempt(call.answer_replays_with(accepted));
  call.audit_now();
  async::detach("an operation", carry_out(call.core, call.memory, open, std::move(work)));
  co_await async::race(open->ended.until([&] { return open->record.ended_at.has_value(); }),
                       async::sleep(2s));
  if (!open->record.ended_at) co_return accepted;
  accepted["operation"] = describe_errand(open->record);
  co_await async::attempt(call.answer_replays_with(accepted));
  co_return accepted;
}

Answer delete_sandbox(Call& call) {
  return change_sandbox(call, control::kDelete, &control::Sandboxes::remove);
}

Answer pause_sandbox(Call& call) { return change_sandbox(call, control::kPause, &control::Sandboxes::pause); }

Answer suspend_sandbox(Call& call) {
  return change_sandbox(call, control::kSuspend,
                        [contents = contents_in(call.body)](control::Sandboxes& sandboxes,
                                                            const TenantId& tenant, const SandboxId& id) {
                          return sandboxes.suspend(tenant, id, {contents});
                        });
}

Answer wake_sandbox(Call& call) {
  return change_sandbox(call, control::kWake,
                        [contents = contents_in(call.body)](control::Sandboxes& sandboxes,
                                                            const TenantId& tenant, const SandboxId& id) {
                          return sandboxes.wake_as_usual(tenant, id, contents);
                        });
}

Answer get_operation(Call& call) {
  const auto id = call.id_in_path<OperationId>();
  const auto errand = co_await call.core.services.database.find_errand(call.tenant(), id);
  if (!errand) throw Error(Fault::not_found, "operation " + shown(id) + " not found");
  co_return describe_errand(*errand);
}

}  // namespace airlock::api::v1
