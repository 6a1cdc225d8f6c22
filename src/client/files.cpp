#include "client/files.h"

#include "base/clock.h"
#include "base/text.h"
#include "client/sandboxes.h"
#include "client/volumes.h"
#include "net/http/request_target.h"

namespace airlock::client {

FileInfo FileInfo::from(const json::value& document) {
  const std::string type = text_at(document, "type");
  return {.path = text_at(document, "path"),
          .type = type == "file"        ? Type::file
                  : type == "directory" ? Type::directory
                  : type == "symlink"   ? Type::symlink
                                        : Type::other,
          .mode = parse_number<mode_t>(text_at(document, "mode"), 8).value_or(0600),
          .modified = std::chrono::system_clock::to_time_t(
              parse_rfc3339(text_at(document, "modified_at")).value_or(now())),
          .link_target = optional_text_at(document, "link_target").value_or("")};
}

RemoteFiles::RemoteFiles(ApiClient& api, const std::string& sandbox_id, std::string user)
    : api_(api), resource_(sandbox_path(sandbox_id)), user_(std::move(user)) {}

RemoteFiles RemoteFiles::of_volume(ApiClient& api, const std::string& name) {
  RemoteFiles files(api, "");
  files.resource_ = volume_path(name);
  return files;
}

std::string RemoteFiles::target(const char* route, const std::string& path) const {
  return fmt::format("{}/{}?path={}{}", resource_, route, http::percent_encode(path),
                     user_.empty() ? "" : "&user=" + http::percent_encode(user_));
}

Task<FileInfo> RemoteFiles::stat(std::string path) const {
  co_return FileInfo::from(co_await api_.request("GET", target("files:stat", path)));
}

Task<> RemoteFiles::make_directory(std::string path) const {
  json::object request = {{"path", path}};
  if (!user_.empty()) request["user"] = user_;
  co_await api_.request("POST", resource_ + "/files:mkdir", request);
}

Task<FileInfo> RemoteFiles::write(std::string path, std::string content) const {
  co_return FileInfo::from(
      json::parse(co_await api_.fetch({"PUT", target("files", path)}, std::move(content))));
}

Task<std::string> RemoteFiles::read_range(std::string path, std::uint64_t offset, size_t limit) const {
  http::Request request{"GET", target("files", path)};
  if (offset > 0) request.headers.add("Range", fmt::format("bytes={}-{}", offset, offset + limit));
  const ApiClient::Connection file = co_await api_.stream(std::move(request));
  // The server ignores the range for a file that has no size, as in /proc.
  std::uint64_t to_skip = file->status == 206 ? 0 : offset;
  std::string bytes;
  for (std::string_view chunk; bytes.size() <= limit && !(chunk = co_await file->read_body()).empty();) {
    const size_t skipped = std::min<std::uint64_t>(to_skip, chunk.size());
    to_skip -= skipped;
    bytes += chunk.substr(skipped);
  }
  co_return bytes;
}

Task<ApiClient::Connection> RemoteFiles::open_file(const std::string& path) const {
  return api_.stream({"GET", target("files", path)});
}

Task<ApiClient::Connection> RemoteFiles::open_archive(const std::string& directory) const {
  return api_.stream({"GET", target("archive", directory)});
}

Task<> RemoteFiles::extract_archive(std::string directory, http::BodySource tar) const {
  co_await api_.upload("PUT", target("archive", directory), std::move(tar));
}

}  // namespace airlock::client
