#include "guest/volume/nfs_server.h"

#include <poll.h>
#include <sys/mount.h>
#include <unistd.h>

// After sys/mount.h, which defines some of the same names.
#include <linux/nfsd/cld.h>
#include <linux/nfsd/export.h>

#include <thread>

#include "base/files.h"
#include "base/guest_network.h"
#include "base/scope_guard.h"
#include "guest/volume/disk.h"
#include "guest/volume/network.h"

namespace airlock::guest::volume {
namespace {

// Each thread has a buffer of one block, which is most of an instance's memory.
constexpr const char* kServerThreads = "2\n";
// The kernel's maximum. A client that has to split a page-cache folio into several writes, of which only some
// fit on a full volume, resends it for as long as the volume is full.
constexpr const char* kBlockBytes = "1048576\n";
// A guest that has been silent for this long loses a lock as soon as another asks for it.
constexpr const char* kLeaseSeconds = "30\n";

// The filesystem belongs to the thread's network namespace, and has no mount point.
Fd open_kernel_filesystem(const std::string& type) {
  const Fd context(check(::fsopen(type.c_str(), FSOPEN_CLOEXEC), "open " + type));
  check(::fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0), "create " + type);
  return Fd(check(::fsmount(context.get(), FSMOUNT_CLOEXEC, 0), "mount " + type));
}

void export_files(bool read_only) {
  const std::string path = read_only ? kReadOnlyFiles : kFiles;
  const std::string never = " " + std::to_string(INT64_MAX / 4) + " ";
  const int flags =
      NFSEXP_INSECURE_PORT | NFSEXP_NOSUBTREECHECK | NFSEXP_FSID | (read_only ? NFSEXP_READONLY : 0);
  const auto add = [](const char* cache, const std::string& entry) {
    write_existing(fs::path("/proc/thread-self/net/rpc") / cache / "channel", entry + "\n");
  };
  add("auth.unix.ip", std::string("nfsd ") + kHostEnd.address + never + "relay");
  // The last three are the anonymous uid and gid, and the fsid that marks the root of NFS 4's namespace.
  add("nfsd.export", "relay " + path + never + std::to_string(flags) + " 65534 65534 0");
  add("nfsd.fh", "relay 1 \\x00000000" + never + path);
}

// The kernel makes the pipe as the server starts, and removes it as the server stops.
void answer_client_tracking(const std::stop_token& stop, const Fd& pipes) {
  Fd pipe;
  while (!stop.stop_requested() && !(pipe = Fd(::openat(pipes.get(), "nfsd/cld", O_RDWR | O_CLOEXEC))))
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  for (pollfd ready{.fd = pipe.get(), .events = POLLIN};
       pipe && ::poll(&ready, 1, -1) > 0 && (ready.revents & POLLHUP) == 0;) {
    cld_msg message{};
    if (::read(pipe.get(), &message, sizeof message) != sizeof message) continue;
    message.cm_status = message.cm_cmd == Cld_Check ? -EACCES : 0;
    if (message.cm_cmd == Cld_GetVersion) message.cm_u.cm_version = 1;  // NOLINT(*-union-access)
    if (::write(pipe.get(), &message, sizeof message) < 0) return;
  }
}

}  // namespace

void serve_nfs(Call& call, const ServeNfs& request) {
  enter_server_network(static_cast<std::uint16_t>(request.number()));
  const Fd pipes = open_kernel_filesystem("rpc_pipefs");
  const Fd settings = open_kernel_filesystem("nfsd");
  const auto set = [&](const char* name, const std::string& value) {
    write_existing(fs::path(settings.proc_path()) / name, value);
  };
  set("versions", "-3 +4 -4.0\n");
  set("nfsv4leasetime", kLeaseSeconds);
  set("max_block_size", kBlockBytes);
  const std::jthread tracking(answer_client_tracking, std::cref(pipes));
  const ScopeGuard stop([&] {
    const Fd threads(::openat(settings.get(), "threads", O_WRONLY | O_CLOEXEC));
    std::ignore = ::write(threads.get(), "0\n", 2);
  });
  set("portlist", "tcp " + std::to_string(kNfsPort) + "\n");
  set("threads", kServerThreads);
  export_files(request.read_only());
  call.send_done();
  call.receive_data([](std::string_view) {});
}

}  // namespace airlock::guest::volume
