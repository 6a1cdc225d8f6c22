// The guest services: typed access to what is inside a sandbox that this server owns.
//
// A request first calls GuestAccess::enter(), which wakes the sandbox if necessary and marks it as in use. It
// then uses GuestProcesses, GuestFiles, GuestArchives, GuestWatchers, GuestPorts or GuestInterpreter. Their
// headers have only plain structs, so an API never sees the agent's protocol.
//
// No call takes a tenant. The caller has already checked a key or a token for the sandbox.
//
// The guest is hostile. A frame that is out of place fails the call with ErrorCode::internal, and lists are
// limited in size. Strings from the guest need not be UTF-8. A guest may never reply, so the caller must be
// able to cancel each call. Cancelling a call, or dropping its handle, closes the connection to the agent.
//
// Output and file contents are passed as views of the connection's buffer. The next chunk is read only when
// the caller has handled the previous one, so a slow client slows the guest and uses no more memory.
#pragma once

#include <variant>

#include "control/sandbox/registry.h"

namespace airlock::control {

// For the file or the directory that a call makes or changes in a volume.
struct VolumeFileOptions {
  std::optional<std::uint32_t> uid;
  std::optional<std::uint32_t> gid;
  std::optional<std::uint32_t> mode;
  // Make missing parents, replace a file, and accept a directory that exists or a path that is gone.
  bool force = false;
};

// The VM of a volume takes the calls of GuestFiles and GuestArchives. Paths start at the volume's root.
struct VolumeTarget {
  TenantId tenant;
  VolumeId id;
  VolumeFileOptions options;
};

// The guest that a call goes to, and the user that it runs as.
struct GuestTarget {
  std::variant<SandboxId, VolumeTarget> guest;
  // Empty for the sandbox's default user.
  std::string user;

  [[nodiscard]] const SandboxId& sandbox() const { return std::get<SandboxId>(guest); }
};

inline Error not_running_error(const SandboxId& id, const std::string& detail = "") {
  return {ErrorCode::sandbox_gone, "sandbox " + id.str() + " is not running" + detail};
}

// Marks a sandbox as in use, so that its idle rules do not apply while this exists.
class ActivityGuard {
 public:
  explicit ActivityGuard(std::shared_ptr<LiveSandbox> live) : live_(std::move(live)) {
    ++live_->active_requests;
  }
  ActivityGuard(ActivityGuard&&) noexcept = default;
  ActivityGuard& operator=(ActivityGuard&&) = delete;
  ~ActivityGuard();

 private:
  std::shared_ptr<LiveSandbox> live_;
};

class GuestAccess {
 public:
  explicit GuestAccess(SandboxRegistry& registry) : registry_(registry) {}

  // Waits until the sandbox runs, and wakes it if its rules allow that. Otherwise throws
  // ErrorCode::sandbox_gone.
  Task<ActivityGuard> enter(SandboxId id);
  // Neither wakes the sandbox nor counts as a use. Throws once the sandbox has ended or lost its processes.
  Task<> until_running(SandboxId id);

 private:
  SandboxRegistry& registry_;
};

}  // namespace airlock::control
