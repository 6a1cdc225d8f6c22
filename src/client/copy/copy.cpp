#include "client/copy/copy.h"

#include "base/text.h"
#include "client/copy/packer.h"
#include "client/copy/unpacker.h"

namespace airlock::client {
namespace {

fs::path without_trailing_slash(const std::string& path) {
  return path.substr(0, std::max<size_t>(path.find_last_not_of('/') + 1, 1));
}

// Empty for a path that has no name of its own, such as "dir/." or "/".
fs::path base_name(const std::string& path) {
  const fs::path last = without_trailing_slash(path).filename();
  return last == "." || last == ".." ? fs::path() : last;
}

// The directory to extract into, and the name that the source gets there. With an empty name, only the
// source's content is copied.
struct CopyTarget {
  fs::path directory;
  fs::path name;
};

enum class PathKind : std::uint8_t { missing, directory, other };

CopyTarget resolve_target(const std::string& source, bool source_is_directory, const std::string& destination,
                          PathKind destination_kind) {
  if (destination_kind == PathKind::directory) return {destination, base_name(source)};
  if (source_is_directory && destination_kind == PathKind::other)
    throw Error(ErrorCode::invalid_argument,
                in_quotes(destination) + " is a file or a link, and a directory cannot take its place");
  if (base_name(destination).empty() || (!source_is_directory && destination.ends_with('/')))
    throw Error(ErrorCode::not_found, "there is no directory " + in_quotes(destination));
  const fs::path parent = without_trailing_slash(destination).parent_path();
  return {parent.empty() ? "." : parent, base_name(destination)};
}

// A link to a directory counts as a directory.
PathKind kind_in_sandbox(const RemoteFiles& files, const std::string& path) {
  try {
    const FileInfo::Type type = block_on(files.stat(path)).type;
    if (type == FileInfo::Type::symlink && !path.ends_with("/.") &&
        kind_in_sandbox(files, path + "/.") == PathKind::directory)
      return PathKind::directory;
    return type == FileInfo::Type::directory ? PathKind::directory : PathKind::other;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) throw;
    return PathKind::missing;
  }
}

// A local link may have come from an earlier copy out of a sandbox, so it is followed only if a slash follows
// it.
PathKind local_kind(const std::string& path) {
  const fs::file_status status = fs::symlink_status(path);
  if (fs::is_directory(status)) return PathKind::directory;
  return fs::exists(status) ? PathKind::other : PathKind::missing;
}

}  // namespace

SkippedFiles copy_into_sandbox(const RemoteFiles& files, const std::string& source,
                               const std::string& destination, Reporter& reporter) {
  std::error_code error;
  const fs::file_status status = fs::symlink_status(source, error);
  if (error) throw os_error("read " + in_quotes(source), error.value());
  const CopyTarget target =
      resolve_target(source, fs::is_directory(status), destination, kind_in_sandbox(files, destination));
  Packer packer;
  SkippedFiles skipped;
  for (const std::string& name : packer.add_tree(source, target.name.empty() ? "." : target.name))
    skipped.add(name, "it is a socket, a pipe or a device");
  Progress progress(reporter, "copying");
  async::run(files.extract_archive(target.directory, packer.body(progress)));
  return skipped;
}

SkippedFiles copy_from_sandbox(const RemoteFiles& files, const std::string& source,
                               const std::string& destination, const Arguments& included,
                               Reporter& reporter) {
  using Type = FileInfo::Type;
  const FileInfo info = block_on(files.stat(source));
  if (info.type == Type::other)
    throw Error(ErrorCode::invalid_argument, in_quotes(source) + " is a socket, a pipe or a device");
  const CopyTarget target =
      resolve_target(source, info.type == Type::directory, destination, local_kind(destination));
  if (!fs::is_directory(target.directory))
    throw Error(ErrorCode::not_found, "there is no directory " + in_quotes(target.directory.native()));

  SafeExtractor extractor(target.directory, included);
  const SafeExtractor::Item item{target.name, info.mode, info.modified};
  Progress progress(reporter, "copying");
  ApiClient::Connection download;
  if (info.type != Type::symlink)
    download = block_on(info.type == Type::file ? files.open_file(source) : files.open_archive(source));
  const auto next_chunk = [&] {
    try {
      const std::string_view chunk = block_on(download->read_body());
      progress.add_bytes(chunk.size());
      return chunk;
    } catch (const Error& error) {
      throw Error(
          error.code(),
          "the copy is incomplete: the sandbox has stopped, or has files that only `--user root` can read");
    }
  };
  if (info.type == Type::symlink) extractor.add_symbolic_link(item, info.link_target);
  if (info.type == Type::directory) unpack(next_chunk, extractor, target.name);
  if (info.type == Type::file) {
    extractor.add_file(item, [&](int fd) {
      for (std::string_view chunk; !(chunk = next_chunk()).empty();)
        write_all(fd, chunk, "write " + in_quotes(destination));
    });
  }
  extractor.finish();
  return extractor.skipped;
}

}  // namespace airlock::client
