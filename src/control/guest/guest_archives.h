// Transfers directories as tar streams. The guest's own tar packs and unpacks them, so the host parses no
// archive.
#pragma once

#include "control/guest/guest_files.h"
#include "control/guest/guest_processes.h"

namespace airlock::control {

class GuestArchives {
 public:
  using ArchiveSink = std::function<Task<>(std::string_view bytes)>;

  GuestArchives(SandboxRegistry& registry, GuestProcesses& processes, GuestFiles& files,
                async::TaskScope& tasks)
      : registry_(registry), processes_(processes), files_(files), tasks_(tasks) {}

  // Starts a tar that packs the directory. Pass the result to read_archive().
  Task<AttachedProcess> start_packing(GuestTarget target, std::string directory);
  // Throws with tar's error output if tar fails. If the transfer is abandoned, tar is killed.
  Task<> read_archive(AttachedProcess& tar, ArchiveSink sink);

  // Unpacks into a staging directory, whose contents are moved to `directory` only if tar succeeds. Once the
  // archive has been read, `fail_on_disconnect` runs during each wait for the guest, and throws to abandon
  // it.
  Task<> unpack(GuestTarget target, std::string directory, http::BodySource archive,
                std::function<Task<>()> fail_on_disconnect);

 private:
  Task<AttachedProcess> start_tar(GuestTarget target, ProcessSpec spec);
  Task<> send_archive(const AttachedProcess& tar, const http::BodySource& archive,
                      const std::function<Task<>()>& fail_on_disconnect);
  Task<> kill_tar(GuestTarget target, ProcessSelector process);

  SandboxRegistry& registry_;
  GuestProcesses& processes_;
  GuestFiles& files_;
  async::TaskScope& tasks_;
};

}  // namespace airlock::control
