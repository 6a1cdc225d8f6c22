#include "cluster/node/local_node_backend.h"

#include "base/files.h"
#include "base/scope_guard.h"
#include "build/template_export.h"
#include "cluster/node/egress_monitor_service.h"
#include "store/columns.h"

namespace airlock::cluster {
namespace {

// Sends the caller the work's progress periodically, and once more at the end. The work continues if the
// caller goes.
Task<> with_progress(RpcStream& rpc, Task<> work, std::function<std::optional<wire::Reply>()> take_progress) {
  const auto report = [&]() -> Task<> {
    if (auto part = take_progress()) co_await async::attempt(rpc.send_part(*std::move(part)));
  };
  const auto keep_reporting = [&]() -> Task<> {
    for (;; co_await report()) co_await async::sleep(200ms);
  };
  const auto error = co_await async::attempt(async::race(std::move(work), keep_reporting()));
  co_await report();
  if (error) error->rethrow();
}

}  // namespace

Task<> LocalNodeBackend::keep_scanning_disk() {
  for (;; co_await async::sleep(2s)) {
    out_of_disk_ = (co_await async::attempt(node_.require_ready())).has_value();
    std::optional<fs::space_info> space;
    co_await async::attempt(
        async::store_result(async::offload([this] { return fs::space(storage_.images()); }), space));
    disk_space_ = space.value_or(fs::space_info{});
    disks_ = co_await async::offload([this] {
      std::vector<std::string> names;
      std::error_code unreadable;
      for (const auto& entry : fs::directory_iterator(storage_.images(), unreadable))
        names.push_back(entry.path().filename());
      return names;
    });
  }
}

Task<> LocalNodeBackend::describe(wire::Status& status) {
  status.set_memory_mib(node_.total_mib());
  for (const auto& [vm_config, count] : node_.pooled())
    (*status.mutable_pooled())[key_of(vm_config)] = static_cast<std::uint32_t>(count);
  status.set_pooled_config(pooled_config_);
  status.mutable_disks()->Add(disks_.begin(), disks_.end());
  status.set_platform(serialize(node_.vm_environment().platform.to_json()));
  for (const std::string& format : node_.vm_environment().driver.traits().earlier_formats)
    status.add_earlier_formats(format);
  status.set_supports_layers(true);
  status.set_supports_posts(true);
  status.set_supports_egress_monitor(true);
  status.set_out_of_disk(out_of_disk_);
  status.set_disk_total_bytes(disk_space_.capacity);
  status.set_disk_free_bytes(disk_space_.available);
  co_return;
}

Task<> LocalNodeBackend::with_files_for(const wire::Call& call, Task<> work) {
  if (call.has_capture()) artifact_cache_.hold_original(artifact_cache_.path_of(call.capture().id()));
  const ArtifactCache::Pins pins = co_await artifact_cache_.fetch(call.sources());
  const auto error = co_await async::attempt(std::move(work));
  if (!error) co_return;
  // The local copy may be damaged even though the stored one is not.
  if (error->code() == ErrorCode::conflict && call.sources().has_snapshot())
    co_await node_.discard(SnapshotId::from(call.sources().snapshot().subject()));
  error->rethrow();
}

Task<> LocalNodeBackend::prepare(RpcStream& rpc, const wire::Call& call) {
  const ArtifactCache::Pins pins = co_await artifact_cache_.fetch(call.sources());
  std::string output;
  const auto keep = [&](std::string_view bytes) {
    // A build's log keeps less output than this anyway.
    if (output.size() < 8 * kMiB) output += bytes;
  };
  co_await with_progress(rpc, node_.prepare(from_wire(call.prepare()), keep),
                         [&]() -> std::optional<wire::Reply> {
                           if (output.empty()) return std::nullopt;
                           wire::Reply part;
                           part.set_output(std::exchange(output, {}));
                           return part;
                         });
}

Task<> LocalNodeBackend::keep_warm(const wire::Call& call) {
  const node::VmConfig vm_config = from_wire(call.keep_warm());
  if (std::exchange(pooled_config_, key_of(vm_config)) == key_of(vm_config)) co_return;
  const auto error = co_await async::attempt([&]() -> Task<> {
    const ArtifactCache::Pins pins = co_await artifact_cache_.fetch(call.sources());
    co_await node_.keep_warm(vm_config);
  }());
  if (!error) co_return;
  // The leader repeats the call as soon as the status stops showing the pool, so this spaces out the retries.
  co_await async::sleep(10s);
  pooled_config_.clear();
  error->rethrow();
}

Task<wire::Reply> LocalNodeBackend::build(RpcStream& rpc, const wire::Call& call) {
  const TenantId tenant = TenantId::from(call.build().tenant());
  ArtifactCache::Pins pins = co_await artifact_cache_.fetch(call.sources());
  for (const wire::Bundle& upload : call.sources().uploads()) {
    const build::CachedArchive blob = executor_.upload(tenant, upload.subject());
    pins.push_back(blob.pin);
    // The tenant may have uploaded new content under the same name.
    co_await artifact_cache_.fetch_file(upload, blob.path);
  }
  build::Log log;
  size_t sent = 0;
  std::optional<build::BuildResult> made;
  const auto work = [&]() -> Task<> {
    const ScopeGuard end_line([&] { log.end_line(); });
    build::Plan plan = plan_from(call.build().plan());
    plan.may_use_layers = call.build().may_use_layers();
    made = co_await executor_.build(tenant, std::move(plan), from_wire(call.build().size()), log);
  };
  co_await with_progress(rpc, work(), [&] {
    wire::Reply part;
    part.set_json(
        build::log_json(std::span(log.entries()).subspan(std::exchange(sent, log.entries().size()))));
    part.mutable_log()->set_step(log.step());
    part.mutable_log()->set_label(log.label());
    part.mutable_log()->mutable_tail()->Add(log.tail().begin(), log.tail().end());
    return part;
  });
  const build::BuildResult built = async::take_result(made);
  artifact_cache_.hold_original(storage_.image(built.disk.id));
  wire::Reply reply;
  reply.set_text(built.disk.id.str());
  for (const Digest& layer : co_await storage_.lower_layers_of({built.disk.id}))
    reply.add_layers(layer.str());
  reply.set_json(serialize(store::to_json(built.profile)));
  co_return reply;
}

Task<wire::Reply> LocalNodeBackend::inspect_image(const wire::Build& request) {
  const build::Plan plan = plan_from(request.plan());
  const GuestProfile profile = co_await executor_.inspect_image(
      TenantId::from(request.tenant()), std::get<build::FromRegistry>(plan.stages.at(0).from).reference,
      plan.logins);
  wire::Reply reply;
  reply.set_json(serialize(store::to_json(profile)));
  co_return reply;
}

Task<wire::Reply> LocalNodeBackend::post(const wire::Post& request) {
  const control::OutboundResponse response = co_await outbound_.post(
      {request.url(), from_wire(request.headers()), request.body(), request.max_response_bytes()});
  wire::Reply reply;
  reply.set_http_status(response.head.status);
  *reply.mutable_headers() = to_wire(response.head.headers);
  reply.set_output(response.body);
  co_return reply;
}

Task<> LocalNodeBackend::export_disk(RpcStream& rpc, const wire::Call& call) {
  const ArtifactCache::Pins pins = co_await artifact_cache_.fetch(call.sources());
  co_await build::export_template(storage_, Digest::from(call.sources().disks(0).subject()),
                                  json::parse(call.export_disk()).as_object(), [&](std::string_view piece) {
                                    wire::Reply part;
                                    part.set_output(std::string(piece));
                                    return rpc.send_part(std::move(part));
                                  });
}

Task<wire::Reply> LocalNodeBackend::import_disk(RpcStream& rpc) {
  std::string buffer(kMiB / 4, '\0');
  const build::ImportedTemplate imported =
      co_await build::import_template(storage_, [&]() -> Task<std::string_view> {
        co_return std::string_view(buffer.data(), co_await rpc.read_some(buffer));
      });
  artifact_cache_.hold_original(storage_.image(imported.disk.id));
  wire::Reply reply;
  reply.set_text(imported.disk.id.str());
  reply.set_json(serialize(imported.description));
  co_return reply;
}

Task<wire::Reply> LocalNodeBackend::serve(RpcStream& rpc, const wire::Call& call) {
  std::optional<wire::Reply> reply(std::in_place);
  switch (call.kind_case()) {
    case wire::Call::kPrepare: co_await prepare(rpc, call); break;
    case wire::Call::kKeepWarm: co_await keep_warm(call); break;
    case wire::Call::kBuild: co_return co_await build(rpc, call);
    case wire::Call::kInspectImage: co_return co_await inspect_image(call.inspect_image());
    case wire::Call::kPost: co_return co_await post(call.post());
    case wire::Call::kCheckUrl: co_await outbound_.require_allowed(call.check_url()); break;
    case wire::Call::kListQuestions:
    case wire::Call::kListBlocked:
    case wire::Call::kAnswer:
    case wire::Call::kOperatorLimits:
      co_return co_await serve_egress_monitor_call(node_.egress_monitor(), call);
    case wire::Call::kExportDisk: co_await export_disk(rpc, call); break;
    case wire::Call::kImportDisk: co_return co_await import_disk(rpc);
    case wire::Call::kPrune:
      reply->set_bytes(co_await caches_.shrink_to(0) + co_await volumes_.evict_until_free(UINT64_MAX));
      break;
    case wire::Call::kDiscard:
      artifact_cache_.drop_original(artifact_cache_.path_of(call.discard()));
      co_await node_.discard(SnapshotId::from(call.discard()));
      break;
    case wire::Call::kDescribeSnapshot:
    case wire::Call::kPutSnapshot:
    case wire::Call::kPutBase:
    case wire::Call::kPutDisk:
      // An upload is cancelled when its caller goes. Otherwise it could write to an object that has been
      // removed.
      reply.reset();
      co_await async::race(async::store_result(artifact_cache_.serve(call), reply),
                           rpc.wait_for_disconnect());
      break;
    default:
      throw Error(ErrorCode::unsupported, "the node is of an earlier release, and does not know that call");
  }
  co_return async::take_result(reply);
}

}  // namespace airlock::cluster
