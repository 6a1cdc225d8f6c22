// The files of one sandbox or one volume. A relative path starts at the user's home, or at the volume's root.
#pragma once

#include "client/api_client.h"

namespace airlock::client {

// The guest supplies every field, so none can be trusted.
struct FileInfo {
  enum class Type : std::uint8_t { file, directory, symlink, other };

  static FileInfo from(const json::value& document);

  // Absolute.
  std::string path;
  Type type;
  mode_t mode;
  std::time_t modified;
  // Empty unless the file is a symbolic link.
  std::string link_target;
};

class RemoteFiles {
 public:
  // An empty `user` is the sandbox's default user.
  RemoteFiles(ApiClient& api, const std::string& sandbox_id, std::string user = {});
  static RemoteFiles of_volume(ApiClient& api, const std::string& name);

  // Does not follow a symbolic link. An empty path is the sandbox's working directory.
  [[nodiscard]] Task<FileInfo> stat(std::string path) const;
  [[nodiscard]] Task<> make_directory(std::string path) const;
  [[nodiscard]] Task<FileInfo> write(std::string path, std::string content) const;
  // Reads from `offset`. The result has more than `limit` bytes if, and only if, the file does.
  [[nodiscard]] Task<std::string> read_range(std::string path, std::uint64_t offset, size_t limit) const;

  // The caller reads the response's body: the file's content, or the directory as a tar stream.
  [[nodiscard]] Task<ApiClient::Connection> open_file(const std::string& path) const;
  [[nodiscard]] Task<ApiClient::Connection> open_archive(const std::string& directory) const;
  [[nodiscard]] Task<> extract_archive(std::string directory, http::BodySource tar) const;

 private:
  [[nodiscard]] std::string target(const char* route, const std::string& path) const;

  ApiClient& api_;
  // The path of the sandbox or the volume in the API.
  std::string resource_;
  std::string user_;
};

}  // namespace airlock::client
