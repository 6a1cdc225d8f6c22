#include "api/v1/sandboxes.h"

#include "api/tokens.h"
#include "api/v1/handlers.h"

namespace airlock::api::v1 {
namespace {

using store::Sandbox;
using store::State;

std::string_view state_of(const Call& call, const Sandbox& sandbox) {
  const std::string_view kind = sandbox.ended() ? "" : call.control.registry.current_operation(sandbox.id);
  if (kind == control::kPause.kind) return "pausing";
  if (kind == control::kSuspend.kind) return "suspending";
  if (kind == control::kWake.kind && sandbox.state == State::paused) return "resuming";
  if (kind == control::kWake.kind || kind == control::kRollBack.kind) return "restoring";
  return name_of(sandbox.state);
}

}  // namespace

json::object describe(const Resources& resources) {
  return {{"vcpu", resources.cpus}, {"memory_mib", resources.memory_mib}, {"disk_mib", resources.disk_mib}};
}

json::object describe(const control::UsageSample& sample) {
  return {{"time", format_rfc3339(sample.time)},     {"cpu_percent", sample.cpu_percent},
          {"memory_used_bytes", sample.memory_used}, {"memory_total_bytes", sample.memory_total},
          {"disk_used_bytes", sample.disk_used},     {"disk_total_bytes", sample.disk_total}};
}

json::object describe(const Call& call, const Sandbox& sandbox) {
  const std::string_view state = state_of(call, sandbox);
  const bool has_deadline = sandbox.vm && sandbox.rules.lifetime != store::kEndless;
  const auto kept_until = sandbox.ended() ? std::nullopt : control::end_of_retention(sandbox);
  const json::object ready = {{"condition_type", "ready"},
                              {"status", state == "running" ? "true" : "false"},
                              {"reason", state},
                              {"message", valid_utf8(sandbox.failure)}};
  json::array volumes;
  for (const VolumeMount& mount : sandbox.volumes)
    volumes.push_back(
        json::object{{"name", mount.name}, {"path", mount.path}, {"read_only", mount.read_only}});
  return {{"id", public_id(sandbox.id)},
          {"e2b_id", sandbox.id.str()},
          {"name", text_or_null(sandbox.name)},
          {"tenant", call.control.tenants.name_of(sandbox.tenant)},
          {"state", state},
          {"failure_code", text_or_null(sandbox.state == State::failed ? "runtime_failure" : "")},
          {"stop_reason", text_or_null(sandbox.failure)},
          {"writes_held", text_or_null(name_of(call.control.monitor.write_hold(sandbox.id)))},
          {"conditions", json::array(1, ready)},
          {"template", sandbox.template_name.empty() ? sandbox.template_id.str() : sandbox.template_name},
          {"template_digest", "sha256:" + sandbox.disk.str()},
          {"runtime", sandbox.isolation},
          {"node_id", public_id(sandbox.node)},
          {"region", text_or_null(sandbox.region)},
          {"resources", describe(sandbox.resources)},
          {"volumes", std::move(volumes)},
          {"metadata", typed_metadata(sandbox)},
          {"expires_at", text_or_null(has_deadline ? format_rfc3339(sandbox.expires_at) : "")},
          {"kept_until", text_or_null(kept_until ? format_rfc3339(*kept_until) : "")},
          {"created_at", format_rfc3339(sandbox.created_at)},
          {"updated_at", format_rfc3339(sandbox.updated_at)}};
}

Task<json::value> get_sandbox(Call& call) {
  co_return describe(call, co_await call.control.registry.inspect(call.tenant(), call.sandbox_in_path()));
}

Task<json::value> update_sandbox(Call& call) {
  const SandboxId id = call.sandbox_in_path();
  const auto timeout = seconds_in(call.body, "timeout");
  const auto retention = seconds_in(call.body, "retention");
  if (call.body.whole().contains("timeout"))
    co_await call.control.sandboxes.set_lifetime(call.tenant(), id, timeout > 0s ? timeout : store::kEndless,
                                                 control::Deadline::replace);
  if (call.body.whole().contains("retention"))
    co_await call.control.sandboxes.set_retention(call.tenant(), id, retention);
  co_return co_await get_sandbox(call);
}

Task<json::value> list_ports(Call& call) {
  co_await call.enter_sandbox();
  json::array ports;
  for (const auto& [port, address] :
       co_await call.while_client_waits(call.control.ports.listening(call.sandbox())))
    ports.push_back(json::object{{"port", port}, {"address", address}});
  co_return json::object{{"data", std::move(ports)}};
}

Task<json::value> get_port(Call& call) {
  const Sandbox sandbox = co_await call.control.sandboxes.get(call.tenant(), call.sandbox_in_path());
  const std::uint16_t port = call.port_in_path();
  // The URL uses the port that the client connected to.
  const std::string host = valid_utf8(call.header("Host"));
  const size_t colon = host.ends_with(']') ? std::string::npos : host.rfind(':');
  json::object headers;
  if (!sandbox.ingress.is_public)
    headers["E2B-Traffic-Access-Token"] = token_for(sandbox, call.key().id, TokenKind::traffic);
  co_return json::object{
      {"url", fmt::format("{}://{}-{}.{}{}", call.scheme(), port, sandbox.id.str(), call.context.domain,
                          colon == std::string::npos ? "" : host.substr(colon))},
      {"headers", std::move(headers)}};
}

Task<json::value> get_usage(Call& call) {
  const auto last = static_cast<size_t>(call.unsigned_parameter("last").value_or(INT64_MAX));
  const auto all = co_await call.control.monitor.usage(call.tenant(), call.sandbox_in_path());
  json::array samples;
  for (const control::UsageSample& each : std::span(all).last(std::min(last, all.size())))
    samples.push_back(describe(each));
  co_return json::object{{"data", std::move(samples)}};
}

Task<json::value> get_log(Call& call) {
  const Sandbox sandbox = co_await call.control.registry.inspect(call.tenant(), call.sandbox_in_path());
  const std::int64_t after = call.unsigned_parameter("after").value_or(0);
  json::array entries;
  for (const control::ActivityEntry& entry :
       co_await call.control.monitor.activity(call.tenant(), sandbox.id)) {
    const std::int64_t sequence = entry.time.time_since_epoch().count();
    if (sequence <= after) continue;
    entries.push_back(json::object{{"sequence", sequence},
                                   {"time", format_rfc3339(entry.time)},
                                   {"level", control::kLevelNames.at(static_cast<size_t>(entry.level))},
                                   {"source", entry.logger},
                                   {"message", entry.message},
                                   {"fields", json::value_from(entry.fields)}});
  }
  co_return json::object{{"data", std::move(entries)}, {"running", !sandbox.ended()}};
}

}  // namespace airlock::api::v1
