// The sandboxes that this server owns, in memory, each with a supervisor task.
//
// A lookup that takes a tenant finds only that tenant's sandboxes, and throws ErrorCode::not_found for one
// that has ended. A returned pointer to a record is valid until the caller next awaits.
#pragma once

#include "control/sandbox/supervisor.h"

namespace airlock::control {

class SandboxRegistry {
 public:
  using Live = std::shared_ptr<LiveSandbox>;

  SandboxRegistry(Services& services, Snapshots& snapshots)
      : services_(services), supervisor_(services, snapshots) {}

  // Acquires the sandbox first, if no server owns it.
  Task<Live> find(TenantId tenant, SandboxId id);
  // Also waits for any operation that stops or starts the guest.
  Task<Live> find_stable(TenantId tenant, SandboxId id);
  // Also wakes a sandbox that the host suspended, so that the caller finds it as its user left it.
  Task<Live> find_and_resume(TenantId tenant, SandboxId id);
  // The record of any sandbox that is still stored, whoever owns it and even if it has ended.
  Task<store::Sandbox> inspect(TenantId tenant, SandboxId id);

  // These take no tenant, and return null if there is no match. An alive sandbox is running, paused or
  // suspended.
  [[nodiscard]] Live live(const SandboxId& id) const;
  [[nodiscard]] const store::Sandbox* alive(const SandboxId& id) const;
  [[nodiscard]] const store::Sandbox* running(const SandboxId& id) const;
  [[nodiscard]] const store::Sandbox* alive_where(
      const std::function<bool(const store::Sandbox&)>& matches) const;
  [[nodiscard]] const std::map<SandboxId, Live>& all() const { return live_; }
  // The kind of the operation that is running on the sandbox, or an empty string.
  [[nodiscard]] std::string_view current_operation(const SandboxId& id) const;

  [[nodiscard]] Fleet& fleet() const { return services_.fleet; }

  // Whether the sandbox is in memory here. Asking counts as a request for it, which delays its release.
  bool owns(const SandboxId& id);
  // Returns false if another server owns the sandbox, or if it has ended.
  Task<bool> acquire(SandboxId id);

  // A new sandbox is added before its create begins. It is then either supervised or removed.
  void add(const Live& live);
  void supervise(const Live& live, SupervisionCause arrival);
  void remove(const SandboxId& id);
  // Adds and supervises a sandbox that another server had.
  void take_over(store::Sandbox record, SupervisionCause arrival);

  // Refuses new operations from the moment it is called. Returns when every supervisor has finished.
  Task<> stop(ShutdownMode mode);
  [[nodiscard]] bool stopping() const { return supervisor_.stopping(); }
  // Throws once the server is stopping.
  void require_open() const;

 private:
  Task<> supervise_until_released(Live live, SupervisionCause arrival);

  Services& services_;
  Supervisor supervisor_;
  // Keeps a sandbox's acquisition and its release from overlapping.
  async::KeyedMutex ownership_changes_;
  std::map<SandboxId, Live> live_;
  async::Condition one_removed_;
};

}  // namespace airlock::control
