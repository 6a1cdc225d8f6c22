#include "client/mcp/mcp_session.h"

#include "async/task_scope.h"
#include "base/text.h"
#include "client/files.h"
#include "client/snapshots.h"
#include "client/workspace/workspace.h"

namespace airlock::client::mcp {
namespace {

const std::string& id_named(const std::map<std::string, std::string>& ids, const std::string& name,
                            const char* kind) {
  if (const auto found = ids.find(name); found != ids.end()) return found->second;
  std::vector<std::string_view> names;
  names.reserve(ids.size());
  for (const auto& [each, id] : ids) names.emplace_back(each);
  throw Error(ErrorCode::not_found,
              fmt::format("this session has no {} {}; it has: {}", kind, in_quotes(name),
                          names.empty() ? "none" : fmt::to_string(fmt::join(names, ", "))));
}

void require_below_limit(size_t held, unsigned limit, const char* kind) {
  if (held >= limit)
    throw Error(ErrorCode::exhausted,
                fmt::format("this session may hold {} {}; discard one first", limit, kind));
}

}  // namespace

Task<std::string> McpSession::sandbox(std::string name) {
  if (name == kMain) {
    const auto lock = co_await main_mutex_.lock();
    // Shielded, so that a client that cancels its request finds the sandbox ready at its next call.
    if (!sandboxes_.contains(name)) co_await async::shielded(add_sandbox(name));
  }
  co_return id_named(sandboxes_, name, "sandbox");
}

Task<std::string> McpSession::create() {
  const auto lock = co_await limit_mutex_.lock();
  require_below_limit(sandboxes_.size() - sandboxes_.count(kMain), limits_.max_forks,
                      "forks and further sandboxes");
  const std::string name = fmt::format("sandbox-{}", ++sandboxes_created_);
  co_await async::shielded(add_sandbox(name));
  co_return name;
}

Task<> McpSession::add_sandbox(std::string name) {
  SandboxSpec spec = spec_;
  // A name is unique among a tenant's sandboxes.
  if (name != kMain) spec.options.name.clear();
  SandboxCreator created(spec, reporter_);
  const auto create = [&]() -> Task<> {
    co_await created.prepare(api_);
    co_await created.create(api_);
    const RemoteFiles files(api_, created.id());
    directory_ = options().has_workspace() ? co_await directory_in_workspace(api_, created.id(), "")
                                           : (co_await files.stat("")).path;
  };
  if (const auto error = co_await async::attempt(create())) {
    co_await created.clean_up(api_);
    throw Error(error->code(), fmt::format("cannot make the sandbox: {}", error->what()));
  }
  sandboxes_[name] = created.id();
}

Task<std::string> McpSession::fork(std::string name) {
  const std::string parent_id = co_await sandbox(std::move(name));
  const auto lock = co_await limit_mutex_.lock();
  require_below_limit(sandboxes_.size() - sandboxes_.count(kMain), limits_.max_forks,
                      "forks and further sandboxes");
  const std::string fork_name = fmt::format("fork-{}", ++forks_created_);
  co_await async::shielded(add_fork(parent_id, fork_name));
  co_return fork_name;
}

Task<> McpSession::add_fork(std::string parent_id, std::string name) {
  const std::vector<ForkResult> results = co_await fork_sandbox(api_, std::move(parent_id), 1);
  if (const auto* error = std::get_if<Error>(&results.at(0))) error->rethrow();
  sandboxes_[name] = std::get<SandboxInfo>(results.at(0)).id;
}

Task<std::string> McpSession::snapshot(std::string name) {
  const std::string id = co_await sandbox(std::move(name));
  const auto lock = co_await limit_mutex_.lock();
  require_below_limit(snapshots_.size(), limits_.max_snapshots, "snapshots");
  const std::string snapshot_name = fmt::format("snapshot-{}", ++snapshots_created_);
  co_await async::shielded(add_snapshot(id, snapshot_name));
  co_return snapshot_name;
}

Task<> McpSession::add_snapshot(std::string sandbox_id, std::string name) {
  const SnapshotInfo created =
      co_await create_snapshot(api_, std::move(sandbox_id), "", SnapshotContents::disk_and_memory);
  snapshots_[name] = created.id;
}

Task<> McpSession::roll_back(std::string name, std::string snapshot) {
  const std::string snapshot_id = id_named(snapshots_, snapshot, "snapshot");
  const std::string id = co_await sandbox(std::move(name));
  co_await roll_back_sandbox(api_, id, snapshot_id, SnapshotContents::disk_and_memory);
}

Task<> McpSession::discard(std::string name) {
  if (name == kMain)
    throw Error(ErrorCode::invalid_argument, "main cannot be discarded; roll it back to undo its changes");
  if (!snapshots_.contains(name) && !sandboxes_.contains(name))
    throw Error(ErrorCode::not_found, "this session has no fork or snapshot " + in_quotes(name));
  co_await async::shielded(remove(std::move(name)));
}

Task<> McpSession::remove(std::string name) {
  const auto request = [&]() -> Task<> {
    if (snapshots_.contains(name)) co_return co_await delete_snapshot(api_, snapshots_.at(name));
    co_await request_sandbox_deletion(api_, sandboxes_.at(name));
  };
  const auto error = co_await async::attempt(request());
  if (error && error->code() != ErrorCode::not_found) error->rethrow();
  snapshots_.erase(name);
  sandboxes_.erase(name);
}

Task<json::array> McpSession::new_egress_records(std::string name) {
  const std::string id = id_named(sandboxes_, name, "sandbox");
  const LogPage page = co_await get_egress_log(api_, id, last_egress_sequence_[id]);
  // A concurrent call may have reported some of these meanwhile.
  json::array unreported;
  for (const json::value& record : page.records) {
    const std::int64_t sequence = record.at("sequence").as_int64();
    if (sequence <= last_egress_sequence_[id]) continue;
    last_egress_sequence_[id] = sequence;
    unreported.push_back(record);
  }
  co_return unreported;
}

Task<std::string> McpSession::forget_if_ended(std::string name) {
  if (!sandboxes_.contains(name)) co_return "";
  const std::string id = sandboxes_.at(name);
  std::optional<SandboxInfo> found;
  const auto error = co_await async::attempt(async::store_result(get_sandbox(api_, id), found));
  const bool ended = found ? found->has_ended() : error && error->code() == ErrorCode::not_found;
  if (!ended) co_return "";
  std::erase_if(sandboxes_, [&](const auto& each) { return each.second == id; });
  co_return fmt::format("The sandbox {} has ended, and its files are gone.{}", name,
                        name == kMain ? " The next call starts a new one." : "");
}

Task<> McpSession::renew_leases() {
  if (options().is_kept()) co_await async::forever();
  for (;;) {
    co_await async::sleep(kLeaseRenewalInterval);
    for (const auto& [name, id] : std::map(sandboxes_)) co_await renew_lease(api_, id);
  }
}

Task<> McpSession::close() {
  if (options().is_kept()) co_return;
  // The deletions run concurrently, because an MCP client gives its server only seconds to exit. Snapshots
  // start first, because they have no lease that would remove them later.
  std::vector<std::string> names;
  for (const auto* owned : {&snapshots_, &sandboxes_}) {
    for (const auto& [name, id] : *owned) names.push_back(name);
  }
  if (names.empty()) co_return;
  co_await async::for_each_index(names.size(), names.size(), [&](size_t index) -> Task<> {
    if (const auto error = co_await async::attempt(remove(names[index])))
      spdlog::warn("cannot remove {}: {}", names[index], error->what());
  });
}

std::vector<std::string> McpSession::kept_sandboxes() const {
  std::vector<std::string> references;
  if (!options().is_kept()) return references;
  for (const auto& [name, id] : sandboxes_)
    references.push_back(name == kMain && !options().name.empty() ? options().name : short_id(id));
  return references;
}

}  // namespace airlock::client::mcp
