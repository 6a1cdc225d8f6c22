#include "guest/trust/root.h"

#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <future>

#include "base/error.h"

namespace airlock::guest {

Root::Root(const fs::path& path) : directory_(Fd::open(path, O_PATH | O_DIRECTORY)) {
  struct statx status{};
  check(::statx(directory_.get(), "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status),
        "inspect " + path.string());
  // The time is there because the next container may get the same device number.
  id_ = std::to_string(status.stx_dev_major) + "-" + std::to_string(status.stx_dev_minor) + "-" +
        std::to_string(status.stx_ino) + "-" + std::to_string(status.stx_btime.tv_nsec);
}

bool Root::is_guests() const { return id_ == Root("/").id_; }

fs::path Root::journal() const { return fs::path(kJournalDirectory) / id_; }

void Root::enter(const std::function<void()>& work) const {
  std::async(std::launch::async, [&] {
    check(::unshare(CLONE_FS), "give a thread its own root");
    ::umask(022);
    check(::fchdir(directory_.get()), "enter a root");
    check(::chroot("."), "change the root");
    work();
  }).get();
}

std::vector<std::string> Root::edit(const std::function<void(FileEditor&)>& work) const {
  FileEditor editor(is_guests() ? Fd() : Fd::open(journal(), O_WRONLY | O_APPEND));
  enter([&] { work(editor); });
  return editor.failures();
}

}  // namespace airlock::guest
