#include "guest/volume/files.h"

#include <linux/openat2.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest/file_info.h"
#include "guest/files.h"
#include "guest/uploads.h"
#include "guest/volume/disk.h"

namespace airlock::guest::volume {
namespace {

constexpr auto kUnchanged = static_cast<uid_t>(-1);

Caller confine_thread() {
  check(::unshare(CLONE_FS), "give a thread its own root");
  check(::chdir(kFiles), "enter the volume");
  check(::chroot("."), "enter the volume");
  ignore_account_files();
  return {{.uid = kDefaultOwner, .gid = kDefaultOwner, .home = "/"}, std::make_shared<Init>()};
}

uid_t uid_or(const VolumeOptions& options, uid_t otherwise) {
  return options.has_uid() ? options.uid() : otherwise;
}

gid_t gid_or(const VolumeOptions& options, gid_t otherwise) {
  return options.has_gid() ? options.gid() : otherwise;
}

void set_attributes(const fs::path& path, const VolumeOptions& options) {
  const std::string action = "change " + quote_path(path);
  // Even a chown that changes nothing clears the setuid bit.
  if (options.has_uid() || options.has_gid())
    check(::chown(path.c_str(), uid_or(options, kUnchanged), gid_or(options, kUnchanged)), action);
  if (options.has_mode()) check(::chmod(path.c_str(), options.mode()), action);
}

void make_one_directory(const fs::path& path, VolumeOptions options) {
  if (options.force() && fs::is_directory(path)) return;
  if (options.force()) {
    VolumeOptions for_parent = options;
    for_parent.clear_mode();
    make_one_directory(path.parent_path(), for_parent);
  }
  if (::mkdir(path.c_str(), 0700) < 0) {
    const int failure = errno;
    // Another call may have just made it.
    if (options.force() && fs::is_directory(path)) return;
    throw os_error("make the directory " + quote_path(path), failure);
  }
  options.set_uid(uid_or(options, kDefaultOwner));
  options.set_gid(gid_or(options, kDefaultOwner));
  if (!options.has_mode()) options.set_mode(kDefaultDirectoryMode);
  set_attributes(path, options);
}

void make_parents(const fs::path& path, VolumeOptions options) {
  options.clear_mode();
  if (options.force()) make_one_directory(path.parent_path(), options);
}

// The file appears whole or not at all. It takes the owner and the mode of the file that it replaces.
void write_whole_file(Call& call, const fs::path& named, const VolumeOptions& options) {
  const std::string action = "write " + quote_path(named);
  make_parents(named, options);
  const fs::path path = fs::weakly_canonical(named);
  struct stat old{};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (exists && S_ISDIR(old.st_mode)) throw os_error(action, EISDIR);
  if (exists && !options.force()) throw os_error(action, EEXIST);
  if (!exists) {
    old.st_uid = old.st_gid = kDefaultOwner;
    old.st_mode = kDefaultFileMode;
  }
  const Fd file(check(::open(path.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600), action));
  call.receive_data([&](std::string_view bytes) { write_all(file.get(), bytes, action); });
  check(::fchown(file.get(), uid_or(options, old.st_uid), gid_or(options, old.st_gid)), action);
  check(::fchmod(file.get(), options.has_mode() ? options.mode() : old.st_mode & ALLPERMS), action);
  check(::fsync(file.get()), action);
  if (options.force()) return link_over(file, path);
  check(::linkat(file.get(), "", AT_FDCWD, path.c_str(), AT_EMPTY_PATH), action);
}

void remove_tree(const fs::path& path, const VolumeOptions& options) {
  if (path == "/") throw Error(ErrorCode::invalid_argument, "the root of a volume cannot be removed");
  if (!options.force()) std::ignore = FileInfoReader().describe(path);
  fs::remove_all(path);
}

// Returns the path to describe in the reply, if there is one.
std::optional<fs::path> change(Call& call, const Caller& caller, const Request& request) {
  const VolumeOptions& options = request.volume_options();
  fs::path path;
  switch (request.call_case()) {
    case Request::kWrite:
      write_whole_file(call, path = caller.resolve(request.write().path()), options);
      break;
    case Request::kMakeDir:
      make_one_directory(path = caller.resolve(request.make_dir().path()), options);
      break;
    case Request::kSetAttributes:
      set_attributes(path = caller.resolve(request.set_attributes().path()), options);
      break;
    case Request::kMove: {
      const fs::path source = FileInfoReader().describe(caller.resolve(request.move().source())).path();
      make_parents(path = caller.resolve(request.move().destination()), options);
      fs::rename(source, path);
      break;
    }
    case Request::kRemove: remove_tree(caller.resolve(request.remove().path()), options); return std::nullopt;
    default: stage_directory(call, caller, request.stage(), User{.name = "root"}); return std::nullopt;
  }
  return path;
}

fs::path working_directory(const std::string& path) {
  const Fd root = Fd::open(kFiles, O_PATH);
  open_how how{.flags = O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
  const Fd found(
      static_cast<int>(::syscall(SYS_openat2, root.get(), ("/" + path).c_str(), &how, sizeof how)));
  // Not ErrorCode::not_found, which would say that the program is missing.
  if (!found) throw Error(ErrorCode::invalid_argument, os_error("enter " + quote_path(path)).what());
  return kFilesWithoutLinks / fs::read_symlink(found.proc_path()).lexically_relative(kFiles);
}

}  // namespace

bool serve_file_call(Call& call, const Request& request) {
  switch (request.call_case()) {
    case Request::kStat: stat_path(call, confine_thread(), request.stat()); return true;
    case Request::kList: list_directory(call, confine_thread(), request.list()); return true;
    case Request::kRead: send_file(call, confine_thread(), request.read()); return true;
    case Request::kWrite:
    case Request::kMakeDir:
    case Request::kSetAttributes:
    case Request::kMove:
    case Request::kRemove:
    case Request::kStage: break;
    default: return false;
  }
  const std::optional<fs::path> changed = change(call, confine_thread(), request);
  const std::optional<Entry> entry =
      changed ? std::optional(FileInfoReader().describe(*changed)) : std::nullopt;
  sync_disk();
  entry ? send_entry(call, *entry) : call.send_done();
  return true;
}

void start_program(const std::shared_ptr<Call>& call, const Request& request, ProcessTable& processes) {
  Start start = request.start();
  start.set_cwd(working_directory(start.cwd()));
  Caller caller = Caller::named(request.user());
  caller.enters_directory_as_root = true;
  processes.start(call, caller, start);
}

}  // namespace airlock::guest::volume
