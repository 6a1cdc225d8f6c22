#include "control/sandbox/live_sandbox.h"

#include "control/sandbox/limits.h"
#include "node/egress/egress_json.h"

namespace airlock::control {

using node::SnapshotContents;
using std::chrono::seconds;
using store::Sandbox;

namespace {

// Long enough for a client to come back and set a deadline of its own.
constexpr seconds kGrace{300};

seconds time_left(const Sandbox& sandbox) { return std::chrono::ceil<seconds>(sandbox.expires_at - now()); }

}  // namespace

seconds resume_ttl_for(const Sandbox& sandbox) {
  return std::max(time_left(sandbox), std::min(sandbox.rules.lifetime, kGrace));
}

node::VmConfig vm_config_of(const Sandbox& sandbox) {
  return {sandbox.tenant, sandbox.disk, sandbox.profile, sandbox.resources};
}

Task<node::AdoptionRequest> adoption_request_for(Sandbox sandbox, Policies& policies) {
  node::EgressSpec egress = co_await policies.spec_for(sandbox, policies.open(sandbox));
  co_return node::AdoptionRequest{sandbox.id, async::take_result(sandbox.vm), vm_config_of(sandbox),
                                  std::move(egress), sandbox.volumes};
}

Variables environment_of(const Sandbox& sandbox, const DecryptedPolicy& policy) {
  Variables env = sandbox.env;
  env.merge(policy.environment());
  env.insert(sandbox.profile.env.begin(), sandbox.profile.env.end());
  env["E2B_SANDBOX"] = "true";
  env["E2B_SANDBOX_ID"] = sandbox.id.str();
  env["E2B_TEMPLATE_ID"] = sandbox.template_id.str();
  return env;
}

Resources resized(Resources resources, std::optional<std::uint32_t> cpus,
                  std::optional<std::uint32_t> memory_mib, SnapshotContents origin) {
  const Resources wanted{cpus.value_or(resources.cpus), memory_mib.value_or(resources.memory_mib),
                         resources.disk_mib};
  require_valid(wanted);
  if (wanted == resources || origin == SnapshotContents::disk) return wanted;
  throw Error(
      ErrorCode::invalid_argument,
      fmt::format("its memory is for {} vCPU and {} MiB, and cannot be changed; with `memory: false`, a "
                  "suspended sandbox or a snapshot boots from its disk at any size",
                  resources.cpus, resources.memory_mib));
}

LiveSandbox::LiveSandbox(Services& services, Sandbox record, std::shared_ptr<const DecryptedPolicy> policy)
    : Lifecycle(services.database, std::move(record), std::bind_front(&LiveSandbox::reconcile_node, this),
                std::bind_front(&LiveSandbox::describe, this), std::bind_front(&LiveSandbox::report, this),
                std::bind_front(&Policies::seal_without_credentials, &services.policies)),
      services_(services),
      fleet_(services.fleet),
      policy_(std::move(policy)),
      policy_sealed_as_(this->record().sealed_policy) {}

std::shared_ptr<const DecryptedPolicy> LiveSandbox::policy_in(const Sandbox& sandbox) const {
  if (policy_ && policy_sealed_as_ == sandbox.sealed_policy) return policy_;
  auto policy = services_.policies.open(sandbox);
  if (!sandbox.vm) return policy;
  policy_sealed_as_ = sandbox.sealed_policy;
  return policy_ = std::move(policy);
}

std::string LiveSandbox::describe(const Sandbox& sandbox, const store::Operation& operation) const {
  // These change no state, and the request that asked for them has its own audit record.
  if (operation.kind == kSetDeadline.kind || operation.kind == kSetRules.kind ||
      operation.kind == kSetFallback.kind)
    return {};
  json::object details = {{"kind", operation.kind},
                          {"state", sandbox.state == State::creating ? "failed" : name_of(sandbox.state)}};
  if (!operation.cause.empty()) details["cause"] = printable(operation.cause);
  if (operation.kind == kCreate.kind) details["template"] = sandbox.template_name;
  if (operation.kind == kCreate.kind && !sandbox.volumes.empty()) {
    json::array& mounts = details["volumes"].emplace_array();
    for (const VolumeMount& mount : sandbox.volumes)
      mounts.emplace_back(fmt::format("{}:{}{}", mount.name, mount.path, mount.read_only ? ":ro" : ""));
  }
  if (operation.kind == kCreate.kind || operation.kind == kSetEgress.kind) {
    // The rest of the policy can hold credentials.
    json::object policy = policy_in(sandbox)->document;
    details["policy"] = {{"default", policy["default"].is_string() ? policy["default"] : "deny"},
                         {"allow", truncated_for_audit(policy::list_at(policy, "allow"))},
                         {"deny", truncated_for_audit(policy::list_at(policy, "deny"))}};
  }
  return serialize(details);
}

void LiveSandbox::report(const store::Operation& operation) {
  const Sandbox& sandbox = record();
  services_.metrics.count_operation(operation.kind, operation.error.empty(), now() - operation.started_at);
  const std::string details = operation.event.empty() ? describe(sandbox, operation) : operation.event;
  if (details.empty()) return;
  services_.events.publish(
      {sandbox.tenant, sandbox.id, operation.id, operation.kind, sandbox.created_by, details, now()},
      printable(operation.error));
}

Task<> LiveSandbox::reconcile_node(const Sandbox& kept, const Sandbox& dropped) {
  if (!kept.vm) policy_.reset();
  const bool just_made = dropped.state == State::creating && kept.state == State::running;
  std::vector<node::EgressRecord> log;
  std::optional<Error> failure;
  if (!just_made && (kept.vm || dropped.vm || kept.starting_mib > 0)) {
    failure = co_await async::attempt([&]() -> Task<> {
      log = co_await node().reconcile({kept.id, kept.vm, kept.state == State::paused}, kept.epoch);
    }());
  }
  for (const auto& id : {dropped.snapshot, dropped.fallback}) {
    if (id && id != kept.snapshot && id != kept.fallback) co_await fleet_.discard(dropped.node, *id);
  }
  if (failure) failure->rethrow();
  if (log.empty()) co_return;
  const auto error = co_await async::attempt(
      services_.database.egress_logs.put(kept.tenant, kept.id, serialize(to_json(log))));
  if (error) spdlog::warn("cannot keep the egress log of sandbox {}: {}", kept.id.str(), error->what());
}

Task<> LiveSandbox::place(Sandbox& draft, const std::optional<node::SnapshotOrigin>& origin) {
  const bool waking = draft.state == State::suspended;
  if (waking) {
    // An earlier attempt may have left a VM running, and there must never be two.
    if (draft.starting_mib > 0) co_await node().reconcile({draft.id}, draft.epoch - 1);
    const Placement chosen =
        co_await fleet_.choose({vm_config_of(draft), draft.region, origin, draft.node, draft.volumes});
    draft.node = chosen.node;
    draft.isolation = chosen.isolation;
  }
  auto check = services_.quotas.check_for(draft);
  const bool may_conflict = draft.state == State::creating && (!draft.name.empty() || !draft.volumes.empty());
  if (check || may_conflict || (waking && services_.failover.must_record_wake()))
    co_await note_start(draft, std::move(check));
}

Task<node::StartSource> LiveSandbox::start_vm(Sandbox& draft, std::optional<node::SnapshotOrigin> origin,
                                              bool worth_pooling) {
  co_await place(draft, origin);
  const auto policy = policy_in(draft);
  if (draft.state != State::creating || draft.forked_from)
    co_await services_.policies.renew_secrets(draft.tenant, policy->parsed);
  node::SandboxSpec spec{draft.id, vm_config_of(draft), environment_of(draft, *policy),
                         co_await services_.policies.spec_for(draft, policy), origin};
  spec.worth_pooling = worth_pooling;
  spec.volumes = draft.volumes;
  if (draft.state == State::suspended) {
    spec.egress_log = node::egress_records_from(
        json::parse(co_await services_.database.egress_logs.find(draft.tenant, draft.id)));
    if (!draft.failure.empty()) spec.egress_log_state = node::LogState::may_lack_records;
  }
  const node::StartedVm started = co_await fleet_.node(draft.node).create(std::move(spec), draft.epoch);
  draft.vm = started.vm;
  draft.snapshot.reset();
  draft.resume_ttl = {};
  draft.failure.clear();
  draft.crashed = false;
  if (!started.warning.empty()) {
    spdlog::warn("sandbox {} has booted, but is not ready: {}", draft.id.str(), started.warning);
    activity_log.add_event(ActivityLevel::warn, "booted, but its services did not start",
                           {{"cause", started.warning}});
  }
  draft.starting_mib = 0;
  if (origin && draft.state != State::creating) services_.failover.after_restore(draft, *origin);
  draft.started_at = now();
  note_use();
  co_return started.source;
}

Task<node::StartSource> LiveSandbox::create(std::optional<node::SnapshotOrigin> origin, bool worth_pooling) {
  node::StartSource source{};
  co_await change(kCreate, [&](Sandbox& draft) -> Task<> {
    // The sandbox is recorded by now, which prevents any later deletion of its volumes.
    for (const VolumeMount& mount : draft.volumes) {
      if (!co_await services_.database.volumes.find(draft.tenant, mount.id))
        throw Error(ErrorCode::invalid_argument, "volume " + in_quotes(mount.name) + " has been deleted");
    }
    source = co_await start_vm(draft, origin, worth_pooling);
    draft.expires_at = draft.started_at + draft.rules.lifetime;
  });
  co_return source;
}

Task<> LiveSandbox::set_deadline(seconds from_now, Deadline rule) {
  co_await change(kSetDeadline, [&](Sandbox& draft) -> Task<> {
    if (now() >= draft.expires_at && draft.rules.on_deadline == store::OnDeadline::remove)
      throw Error(ErrorCode::not_found, "sandbox " + draft.id.str() + " not found: it has expired");
    const Time wanted = now() + from_now;
    draft.expires_at = rule == Deadline::replace ? wanted : std::max(wanted, draft.expires_at);
    if (rule == Deadline::replace && (from_now == store::kEndless || draft.rules.lifetime == store::kEndless))
      draft.rules.lifetime = from_now;
    note_use();
    co_return;
  });
}

Task<> LiveSandbox::pause() {
  co_await change(kPause, [&](Sandbox& draft) -> Task<> {
    draft.stopped_at = now();
    co_await node().reconcile({draft.id, draft.vm, true}, draft.epoch);
  });
}

Task<> LiveSandbox::capture_vm(const Sandbox& draft, node::CaptureSpec spec) {
  co_await services_.failover.before_capture(*this, draft);
  spec.vm = draft.vm;
  co_await node().capture(draft.id, spec, draft.epoch);
}

Task<> LiveSandbox::suspend(SuspendRequest request) {
  co_await change(kSuspend, [&](Sandbox& draft) -> Task<> {
    const SnapshotId id = draft.snapshot.emplace(SnapshotId::random());
    co_await capture_vm(draft, {.id = id,
                                .contents = request.contents,
                                .keep_running = false,
                                .require_sync = request.require_sync});
    co_await fleet_.preserve(draft.node, draft.tenant, id, draft.region);
    draft.fallback.reset();
    draft.vm.reset();
    draft.has_memory = request.contents == SnapshotContents::disk_and_memory;
    draft.failure = request.ending;
    draft.crashed = !request.ending.empty() && !request.for_host;
    if (draft.crashed) draft.stopped_at = now();
    if (draft.state != State::running) co_return;
    draft.stopped_at = now();
    if (request.for_host) draft.resume_ttl = resume_ttl_for(draft);
  });
}

Task<> LiveSandbox::keep_suspended(SnapshotContents contents) {
  co_await change(kKeepSuspended, [&](Sandbox& draft) -> Task<> {
    draft.resume_ttl = {};
    draft.stopped_at = now();
    if (contents == SnapshotContents::disk) draft.has_memory = false;
    co_return;
  });
}

Task<> LiveSandbox::wake(WakeRequest request) {
  co_await change(kWake, [&](Sandbox& draft) -> Task<> {
    const SnapshotContents contents = !draft.snapshot    ? SnapshotContents::disk_and_memory
                                      : draft.has_memory ? request.contents
                                                         : SnapshotContents::disk;
    draft.resources = resized(draft.resources, request.cpus, request.memory_mib, contents);
    if (!draft.snapshot) {
      co_await node().reconcile({draft.id, draft.vm, false}, draft.epoch);
      draft.started_at = now();
      draft.expires_at = std::max(draft.expires_at, draft.started_at + request.lifetime);
      co_return note_use();
    }
    const seconds lifetime = draft.rules.lifetime == store::kEndless
                                 ? store::kEndless
                                 : std::max(request.lifetime, draft.resume_ttl);
    co_await start_vm(
        draft, node::SnapshotOrigin{*draft.snapshot, contents, "suspended sandbox " + draft.id.str(), true});
    draft.expires_at = draft.started_at + lifetime;
  });
}

seconds LiveSandbox::auto_wake_lifetime() const {
  const Sandbox& sandbox = record();
  if (sandbox.resume_ttl > 0s) return sandbox.resume_ttl;
  // A paused sandbox keeps its deadline.
  if (sandbox.state == State::paused && time_left(sandbox) > 0s) return 0s;
  return std::max(sandbox.rules.lifetime, kGrace);
}

Task<Sandbox> LiveSandbox::capture(Transition transition, node::CaptureSpec spec) {
  std::optional<Sandbox> captured;
  co_await change(transition, [&](const Sandbox& draft) -> Task<> {
    captured = draft;
    // Within the operation, so that a refusal is in the sandbox's log and among its events.
    co_await services_.quotas.require_storage(draft.tenant);
    co_await capture_vm(draft, spec);
  });
  co_return async::take_result(captured);
}

Task<> LiveSandbox::roll_back(store::Snapshot snapshot, node::SnapshotOrigin origin,
                              std::optional<seconds> lifetime) {
  co_await change(kRollBack, [&](Sandbox& draft) -> Task<> {
    const Resources& size = snapshot.resources;
    if (size != draft.resources) {
      throw Error(
          ErrorCode::invalid_argument,
          fmt::format("{} is of another size than the sandbox: {} vCPU, {} MiB of memory and {} MiB of disk",
                      origin.label, size.cpus, size.memory_mib, size.disk_mib));
    }
    if (!snapshot.region.empty() && snapshot.region != draft.region) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("{} stays in the region {}, and the sandbox is not pinned to that",
                              origin.label, in_quotes(snapshot.region)));
    }
    if (draft.state != State::running) lifetime = lifetime.value_or(auto_wake_lifetime());
    if (draft.rules.lifetime == store::kEndless) lifetime = store::kEndless;
    const Time kept_deadline = draft.state == State::suspended ? Time() : draft.expires_at;
    draft.disk = snapshot.disk;
    draft.profile = snapshot.profile;
    co_await start_vm(draft, origin);
    draft.expires_at = std::max(kept_deadline, draft.started_at + lifetime.value_or(0s));
  });
}

Task<> LiveSandbox::reconnect() {
  return reconcile([this] { return services_.failover.after_reconnect(*this); });
}

Task<> LiveSandbox::apply_policy(const Sandbox& draft) {
  if (draft.vm)
    co_await node().set_egress(draft.id, co_await services_.policies.spec_for(draft, policy_in(draft)),
                               draft.epoch);
}

}  // namespace airlock::control
