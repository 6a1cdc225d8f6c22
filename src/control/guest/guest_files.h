// Reads and changes the files in a guest.
//
// `~` and relative paths start at the user's home. An empty path is the sandbox's working directory.
#pragma once

#include "control/guest/agent_call_ptr.h"
#include "control/guest/guest_access.h"
#include "net/http/body.h"

namespace airlock::control {

struct FileEntry {
  std::string path;
  // st_mode. For a symbolic link that resolves, it is the target's.
  std::uint32_t mode = 0;
  std::uint64_t size = 0;
  std::string owner;
  std::string group;
  Time modified_at;
  // Set for a symbolic link: its final target, or its literal text if it is dangling.
  std::optional<std::string> link_target;
  // The extended attributes in the `user.` namespace.
  Variables xattrs;
  // An old sandbox's agent does not report these.
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  Time accessed_at;
  Time changed_at;
};

struct ReadSpec {
  std::string path;
  // A negative offset counts from the end.
  std::int64_t offset = 0;
  std::optional<std::uint64_t> length;
};

struct WriteSpec {
  std::string path;
  // The extended attributes whose names start with `xattr_prefix` are replaced by `xattrs`.
  std::string xattr_prefix;
  Variables xattrs;
};

class FileReader {
 public:
  FileReader(AgentCallPtr call, std::optional<std::uint64_t> size) : call_(std::move(call)), size_(size) {}

  // The size of the whole file. Unset if the guest's kernel does not know it, as in /proc.
  [[nodiscard]] std::optional<std::uint64_t> size() const { return size_; }
  // Returns the next chunk, which is valid until the next read. An empty chunk marks the end.
  Task<std::string_view> read();

 private:
  AgentCallPtr call_;
  std::optional<std::uint64_t> size_;
};

// A file whose content has been sent, and which the guest has not confirmed yet.
class PendingWrite {
 public:
  explicit PendingWrite(AgentCallPtr call) : call_(std::move(call)) {}

  Task<FileEntry> wait();

 private:
  AgentCallPtr call_;
};

class GuestFiles {
 public:
  explicit GuestFiles(SandboxRegistry& registry) : registry_(registry) {}

  Task<FileEntry> stat(GuestTarget target, std::string path);
  Task<std::vector<FileEntry>> list(GuestTarget target, std::string path, std::uint32_t depth);
  // Also creates missing parents.
  Task<FileEntry> make_directory(GuestTarget target, std::string path);
  Task<FileEntry> move(GuestTarget target, std::string source, std::string destination);
  // Applies the options of a VolumeTarget.
  Task<FileEntry> set_attributes(GuestTarget target, std::string path);
  // Removes a directory with everything in it.
  Task<> remove(GuestTarget target, std::string path);

  Task<FileReader> open(GuestTarget target, ReadSpec spec);
  // Returns once all of `content` has been sent. Creates missing parents.
  Task<PendingWrite> write(GuestTarget target, WriteSpec spec, http::BodySource content);

 private:
  SandboxRegistry& registry_;
};

}  // namespace airlock::control
