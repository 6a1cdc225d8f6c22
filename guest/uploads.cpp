#include "guest/uploads.h"

#include <linux/magic.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <mutex>
#include <set>

#include "base/files.h"
#include "base/id.h"
#include "base/scope_guard.h"
#include "guest/file_info.h"
#include "guest/files.h"

namespace airlock::guest {
namespace {

fs::path staging_name_in(const fs::path& directory) {
  return directory / (std::string(kStagingPrefix) + random_id_text());
}

// The final target of a path's symbolic links, which need not exist.
struct Destination {
  explicit Destination(fs::path start) : path(std::move(start)) {
    std::error_code no_link;
    for (int links = 0; fs::is_symlink(path, no_link); path = path.parent_path() / fs::read_symlink(path)) {
      if (++links > 40) throw os_error("write " + quote_path(path), ELOOP);
    }
    exists = ::statx(AT_FDCWD, path.c_str(), 0, STATX_BASIC_STATS, &status) == 0;
    if (!exists && errno != ENOENT) throw os_error("write " + quote_path(path));
    if (exists && S_ISDIR(status.stx_mode))
      throw Error(ErrorCode::invalid_argument, quote_path(path) + " is a directory");
  }

  [[nodiscard]] bool can_be_replaced() const {
    return !exists || (S_ISREG(status.stx_mode) && status.stx_nlink == 1 &&
                       (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) == 0);
  }

  fs::path path;
  bool exists = false;
  struct statx status{};
};

// While the result is held, this thread has that user's file permissions.
auto act_as(uid_t uid, gid_t gid) {
  const int former_gid = ::setfsgid(gid);
  const int former_uid = ::setfsuid(uid);
  return ScopeGuard([=] {
    ::setfsuid(static_cast<uid_t>(former_uid));
    ::setfsgid(static_cast<gid_t>(former_gid));
  });
}

void inherit_attributes(const Fd& file, const Destination& old) {
  const auto root = act_as(0, 0);
  const std::string action = "keep the mode and owner of " + quote_path(old.path);
  check(::fchown(file.get(), old.status.stx_uid, old.status.stx_gid), action);
  check(::fchmod(file.get(), old.status.stx_mode & ALLPERMS), action);
  std::string value(XATTR_SIZE_MAX, '\0');
  for (const std::string& name : xattr_names(old.path)) {
    // Any write removes a program's file capabilities, so an upload does too.
    if (name == "security.capability") continue;
    const ssize_t size =
        check(::getxattr(old.path.c_str(), name.c_str(), value.data(), value.size()), action);
    check(::fsetxattr(file.get(), name.c_str(), value.data(), static_cast<size_t>(size), 0), action);
  }
  // Otherwise a crash could leave the name pointing to a file whose content has not reached the disk.
  check(::fdatasync(file.get()), "write " + quote_path(old.path));
}

void replace_xattrs(const Fd& file, const fs::path& path, const Write& request) {
  for (const std::string& name : xattr_names(file.proc_path())) {
    if (!request.xattr_prefix().empty() && name.starts_with(request.xattr_prefix()))
      check(::fremovexattr(file.get(), name.c_str()), "clear the metadata of " + quote_path(path));
  }
  for (const Variable& xattr : request.xattrs()) {
    check(::fsetxattr(file.get(), xattr.name().c_str(), xattr.value().data(), xattr.value().size(), 0),
          "set the metadata of " + quote_path(path));
  }
}

// Returns the file that it has written.
Fd write_in_place(const Fd& content, const fs::path& path) {
  const std::string action = "write " + quote_path(path);
  // Opened non-blocking, so that a FIFO without a reader is refused.
  Fd file = Fd::open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_NOCTTY);
  check(::fcntl(file.get(), F_SETFL, 0), action);
  struct stat status{};
  const bool stores_bytes =
      ::fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) && has_reliable_size(file);
  const auto size = static_cast<off_t>(size_of(content));
  static std::mutex one_writer;
  std::unique_lock lock(one_writer, std::defer_lock);
  if (stores_bytes) {
    lock.lock();
    if (size > 0 && ::fallocate(file.get(), FALLOC_FL_KEEP_SIZE, 0, size) < 0 && errno != EOPNOTSUPP)
      throw os_error(action);
  }
  check(::lseek(content.get(), 0, SEEK_SET), action);
  std::array<char, kChunkBytes> buffer;
  while (const size_t count = read_some(content.get(), buffer, action))
    write_all(file.get(), {buffer.data(), count}, action);
  if (!stores_bytes) return file;
  check(::ftruncate(file.get(), size), action);
  // A mounted volume reports a failed write only now.
  check(::fdatasync(file.get()), action);
  return file;
}

// Programs that watch a file wait for a write and a close, and a rename produces neither event.
void announce_write(const fs::path& path) {
  const Fd file(::open(path.c_str(), O_WRONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) < 0) return;
  const std::array<timespec, 2> times{{{.tv_nsec = UTIME_OMIT}, status.st_mtim}};
  ::futimens(file.get(), times.data());
}

bool is_on_nfs(const fs::path& directory) {
  struct statfs filesystem{};
  return ::statfs(directory.c_str(), &filesystem) == 0 && filesystem.f_type == NFS_SUPER_MAGIC;
}

void move_over(const fs::path& source, const fs::path& path) {
  if (::rename(source.c_str(), path.c_str()) == 0) return;
  if (errno != EXDEV) throw os_error("write " + quote_path(path));
  // Another filesystem is mounted below the destination directory.
  const fs::path copy = staging_name_in(path.parent_path());
  const ScopeGuard clean_up([&] { ::unlink(copy.c_str()); });
  fs::copy(source, copy, fs::copy_options::copy_symlinks);
  if (!fs::is_symlink(copy)) {
    fs::last_write_time(copy, fs::last_write_time(source));
    if (const Destination old(path); old.exists) inherit_attributes(Fd::open(copy, O_RDONLY), old);
  }
  check(::rename(copy.c_str(), path.c_str()), "write " + quote_path(path));
}

void merge_file(const fs::path& source, const fs::path& path) {
  const Destination destination(path);
  if (destination.exists) {
    const Fd content = [&] {
      const auto root = act_as(0, 0);
      return Fd::open(source, O_RDONLY | O_NOFOLLOW);
    }();
    if (!destination.can_be_replaced()) return write_in_place(content, destination.path).reset();
    inherit_attributes(content, destination);
  }
  move_over(source, destination.path);
  announce_write(destination.path);
}

void merge_contents(const fs::path& staged, const fs::path& directory);

void merge_directory(const fs::path& source, const fs::path& path) {
  const fs::perms mode = fs::status(source).permissions();
  // Moving a directory, or anything out of it, needs write permission on it.
  fs::permissions(source, fs::perms::owner_all, fs::perm_options::add);
  if (fs::is_directory(path)) return merge_contents(source, path);
  if (::rename(source.c_str(), path.c_str()) < 0) {
    if (errno != EXDEV || ::mkdir(path.c_str(), 0700) < 0)
      throw os_error("make the directory " + quote_path(path));
    merge_contents(source, path);
  }
  fs::permissions(path, mode);
}

void merge_contents(const fs::path& staged, const fs::path& directory) {
  for (const fs::path& source :
       std::set<fs::path>(fs::directory_iterator(staged), fs::directory_iterator{})) {
    const fs::file_type type = fs::symlink_status(source).type();
    const auto merge = type == fs::file_type::directory ? merge_directory
                       : type == fs::file_type::regular ? merge_file
                                                        : move_over;
    merge(source, directory / source.filename());
  }
}

}  // namespace

void link_over(const Fd& file, const fs::path& path) {
  const auto link_as = [&](const fs::path& name) {
    return ::linkat(file.get(), "", AT_FDCWD, name.c_str(), AT_EMPTY_PATH) == 0;
  };
  if (link_as(path)) return;
  const fs::path staged = staging_name_in(path.parent_path());
  if (errno != EEXIST || !link_as(staged)) throw os_error("write " + quote_path(path));
  const ScopeGuard clean_up([&] { ::unlink(staged.c_str()); });
  check(::rename(staged.c_str(), path.c_str()), "write " + quote_path(path));
}

void receive_file(Call& call, const Caller& caller, const Write& request) {
  const fs::path path = caller.resolve(request.path());
  make_directories(path.parent_path(), caller.user);
  const fs::path directory = Destination(path).path.parent_path();
  // An unnamed file leaves nothing behind, however the upload ends. Filesystems such as /proc cannot create
  // one.
  constexpr int kUnnamed = O_TMPFILE | O_RDWR | O_CLOEXEC;
  Fd staged(Destination(path).can_be_replaced() ? ::open(directory.c_str(), kUnnamed, 0644) : -1);
  const std::string action = "write " + quote_path(path);
  // Nor can a mounted volume, where the file gets a temporary name.
  fs::path temporary;
  if (!staged && Destination(path).can_be_replaced() && is_on_nfs(directory)) {
    temporary = staging_name_in(directory);
    staged = Fd(check(::open(temporary.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0644), action));
  }
  const ScopeGuard clean_up([&] {
    if (temporary.empty()) return;
    // Discards the pages that did not fit, which would keep the file open.
    if (staged) std::ignore = ::ftruncate(staged.get(), 0);
    staged.reset();
    ::unlink(temporary.c_str());
  });
  const bool is_beside_it = static_cast<bool>(staged);
  if (!is_beside_it) staged = Fd(check(::open("/", kUnnamed, 0600), action));
  call.receive_data([&](std::string_view bytes) { write_all(staged.get(), bytes, action); });

  if (!temporary.empty()) check(::fdatasync(staged.get()), action);

  const Destination destination(path);
  const bool in_place = !is_beside_it || !destination.can_be_replaced();
  if (in_place) staged = write_in_place(staged, destination.path);
  if (!destination.exists) {
    check(::fchown(staged.get(), caller.user.uid, caller.user.gid), "set the owner of " + quote_path(path));
  } else if (!in_place) {
    inherit_attributes(staged, destination);
  }
  replace_xattrs(staged, path, request);
  if (!in_place) {
    if (temporary.empty()) {
      link_over(staged, destination.path);
    } else {
      check(::rename(temporary.c_str(), destination.path.c_str()), action);
      temporary.clear();
    }
    announce_write(destination.path);
  }
  // A program cannot be run while it is open for writing.
  staged.reset();
  send_entry(call, FileInfoReader().describe(path));
}

void stage_directory(Call& call, const Caller& caller, const Path& request, const User& mover) {
  const fs::path directory = caller.resolve(request.path());
  const User& user = caller.user;
  make_directories(directory, user);
  const fs::path staged = staging_name_in(directory);
  check(::mkdir(staged.c_str(), 0700), "write to " + quote_path(directory));
  const ScopeGuard clean_up([&] {
    // After a disconnect, tar may keep adding files for a moment.
    std::error_code failure;
    for (int tries = 0; tries < 50 && (fs::remove_all(staged, failure), failure); ++tries) ::usleep(100'000);
  });
  check(::chown(staged.c_str(), user.uid, static_cast<gid_t>(-1)), "write to " + quote_path(directory));
  send_entry(call, FileInfoReader().describe(staged));
  call.receive_data([](std::string_view) {});

  static std::mutex one_merge;
  const std::scoped_lock lock(one_merge);
  // A raw system call changes only this call's thread, where the C library would change the groups of all
  // threads.
  const std::vector<gid_t> groups = groups_of(mover);
  check(::syscall(SYS_setgroups, groups.size(), groups.data()), "take the user's groups");
  fs::permissions(staged, fs::perms::owner_all);
  const auto as_user = act_as(mover.uid, mover.gid);
  merge_contents(staged, directory);
}

}  // namespace airlock::guest
