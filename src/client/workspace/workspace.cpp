#include "client/workspace/workspace.h"

#include "base/text.h"
#include "client/copy/packer.h"
#include "client/files.h"
#include "client/progress.h"
#include "client/workspace/baseline.h"
#include "client/workspace/index_entries.h"
#include "net/http/request_target.h"

namespace airlock::client {
namespace {

constexpr const char* kWorkspaceKey = "airlock.workspace";
constexpr const char* kGuardedKey = "airlock.workspace.guarded";
constexpr const char* kAsCommittedKey = "airlock.workspace.as_committed";
constexpr const char* kSourceKey = "airlock.workspace.source";
constexpr const char* kCopiedAtKey = "airlock.workspace.copied_at_ns";

std::string encode_paths(const std::set<std::string>& paths) {
  json::array encoded;
  for (const std::string& path : paths) encoded.emplace_back(http::percent_encode(path));
  return serialize(encoded);
}

std::vector<std::string> paths_in(const json::value& metadata, const char* key) {
  std::vector<std::string> paths;
  if (!metadata.as_object().contains(key)) return paths;
  for (const json::value& path : json::array(json::parse(text_at(metadata, key)).as_array()))
    paths.push_back(http::percent_decode(path.as_string()));
  return paths;
}

Task<bool> is_absent(const RemoteFiles& files, std::string path) {
  std::optional<FileInfo> found;
  const auto error = co_await async::attempt(async::store_result(files.stat(std::move(path)), found));
  co_return error && error->code() == ErrorCode::not_found;
}

}  // namespace

json::object workspace_metadata(const Checkout& checkout) {
  const std::chrono::nanoseconds copied_at = std::chrono::system_clock::now().time_since_epoch();
  return {{kWorkspaceKey, valid_utf8(checkout.top().filename().native())},
          {kGuardedKey, encode_paths(checkout.protected_paths())},
          {kAsCommittedKey, encode_paths(checkout.committed_only())},
          {kSourceKey, http::percent_encode(checkout.top().native())},
          {kCopiedAtKey, std::to_string(copied_at.count())}};
}

bool has_workspace(const SandboxInfo& sandbox) {
  return sandbox.document.at("metadata").as_object().contains(kGuardedKey);
}

WorkspaceRecord WorkspaceRecord::of(const SandboxInfo& sandbox) {
  const json::value& metadata = sandbox.document.at("metadata");
  WorkspaceRecord record{paths_in(metadata, kGuardedKey), paths_in(metadata, kAsCommittedKey)};
  if (metadata.as_object().contains(kSourceKey)) {
    record.source = {
        http::percent_decode(text_at(metadata, kSourceKey)),
        std::chrono::nanoseconds(parse_number<std::int64_t>(text_at(metadata, kCopiedAtKey)).value_or(0))};
  }
  return record;
}

Task<> upload_workspace(ApiClient& api, std::string sandbox_id, const Checkout& checkout,
                        Reporter& reporter) {
  IndexEntries entries(checkout.object_format());
  Packer packer(&entries);
  for (const auto& [path, content] : checkout.files()) packer.add(content, path);
  packer.add_tree(checkout.git_directory(), ".git");
  const RemoteFiles files(api, sandbox_id);
  const bool is_new = co_await is_absent(files, kWorkspaceDirectory);
  // The API can create these even in a home directory that the user cannot write to.
  for (const char* directory : {kWorkspaceDirectory, kBaselineDirectory}) {
    try {
      co_await files.make_directory(directory);
    } catch (const Error& error) {
      throw Error(error.code(), fmt::format("cannot make ~/{} in the sandbox: {}", directory, error.what()));
    }
  }
  Progress progress(reporter, "copying the workspace");
  co_await files.extract_archive(kWorkspaceDirectory, packer.body(progress));
  // What the template already has there can change the files that are unpacked over it.
  if (is_new) co_await files.write(kIndexEntriesFile, entries.finish());
  co_await progress.during(record_baseline(api, sandbox_id, CreateInitialCommit{checkout.lacks_history()}));
}

Task<std::string> directory_in_workspace(ApiClient& api, std::string sandbox_id, std::string directory) {
  if (directory.starts_with('/')) co_return directory;
  const RemoteFiles files(api, sandbox_id);
  const FileInfo workspace = co_await files.stat(kWorkspaceDirectory);
  co_return workspace.path + (directory.empty() ? "" : "/" + directory);
}

}  // namespace airlock::client
