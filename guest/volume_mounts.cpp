#include "guest/volume_mounts.h"

#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <mutex>

#include "base/files.h"
#include "base/guest_network.h"
#include "guest/files.h"
#include "guest/modules.h"

namespace airlock::guest {
namespace {

struct MountedVolume {
  std::uint32_t port;
  // MAJOR:MINOR
  std::string device;
};

std::mutex volume_mounts_mutex;
// By path.
std::map<std::string, MountedVolume> volume_mounts;

// With `hard`, a call waits for a server that is restarting. An open always asks the server. The last two
// options make a lookup of a missing name do so too, and limit the age of what `stat` returns.
std::string nfs_options(std::uint32_t port) {
  return std::string("vers=4.2,proto=tcp,sec=sys,addr=") + kVolumeRelayAddress +
         ",clientaddr=" + kGuestEnd.address + ",port=" + std::to_string(port) +
         ",hard,lookupcache=positive,actimeo=1";
}

MountedVolume mount_volume(const VolumeMount& volume) {
  const std::string action = "mount a volume at " + quote_path(volume.path());
  try {
    make_directories(volume.path(), User{});
  } catch (const std::exception& error) {
    throw Error(ErrorCode::invalid_argument, "cannot " + action + ": " + error.what());
  }
  const std::string source = std::string(kVolumeRelayAddress) + ":/";
  check(::mount(source.c_str(), volume.path().c_str(), "nfs4",
                MS_NOSUID | MS_NODEV | (volume.read_only() ? MS_RDONLY : 0),
                nfs_options(volume.port()).c_str()),
        action);
  struct statx status{};
  check(::statx(AT_FDCWD, volume.path().c_str(), AT_STATX_DONT_SYNC, 0, &status), action);
  const std::string device =
      std::to_string(status.stx_dev_major) + ":" + std::to_string(status.stx_dev_minor);
  // The default is less than one read, so the guest would wait for each in turn.
  write_existing("/sys/class/bdi/" + device + "/read_ahead_kb", "4096");
  return {volume.port(), device};
}

// Ignores errors, because the guest's root may have unmounted it.
void detach_volume(const std::string& path, const std::string& device) {
  const std::string control = "/sys/fs/nfs/" + device + "/shutdown";
  const Fd shutdown(::open(control.c_str(), O_WRONLY | O_CLOEXEC));
  if (shutdown && ::write(shutdown.get(), "1", 1) == 1) ::umount2(path.c_str(), MNT_DETACH);
}

}  // namespace

void mount_volumes(const GivenVolumes& volumes) {
  detach_other_volumes(volumes);
  const std::scoped_lock lock(volume_mounts_mutex);
  // The kernel asks for the second at each mount, though it does not use it.
  for (const std::string name : {"nfsv4", "auth_rpcgss"}) {
    if (::access(("/sys/module/" + name).c_str(), F_OK) != 0) load_module(name);
  }
  for (const VolumeMount& volume : volumes) {
    if (!volume_mounts.contains(volume.path())) volume_mounts.emplace(volume.path(), mount_volume(volume));
  }
}

void detach_other_volumes(const GivenVolumes& volumes) {
  const std::scoped_lock lock(volume_mounts_mutex);
  std::erase_if(volume_mounts, [&](const auto& entry) {
    const bool is_kept = std::ranges::any_of(volumes, [&](const VolumeMount& given) {
      return given.path() == entry.first && given.port() == entry.second.port;
    });
    if (!is_kept) detach_volume(entry.first, entry.second.device);
    return !is_kept;
  });
}

bool has_mounted_volumes() {
  const std::scoped_lock lock(volume_mounts_mutex);
  return !volume_mounts.empty();
}

}  // namespace airlock::guest
