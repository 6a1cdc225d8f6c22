// Connects to the servers that listen in a guest. The agent relays each connection, because the host has no
// route to the guest's ports. It also relays the other way, for a port of a client's machine: a host port.
#pragma once

#include "control/guest/guest_access.h"
#include "control/guest/tcp_table.h"

namespace airlock::control {

class GuestPorts {
 public:
  struct HostPortListener {
    // Called again after each pause or suspend.
    std::function<Task<>()> on_listening;
    // Receives the number by which accept() takes the connection.
    std::function<Task<>(std::uint32_t connection)> on_connection;
  };

  GuestPorts(SandboxRegistry& registry, GuestAccess& guests, bool allows_host_ports)
      : registry_(registry), guests_(guests), allows_host_ports_(allows_host_ports) {}

  // Throws ErrorCode::not_found if nothing listens on that TCP port.
  Task<std::unique_ptr<async::Stream>> connect(SandboxId id, std::uint16_t port);
  // The guest's listening TCP sockets, as its kernel reports them, without the agent's own. This runs no
  // program in the guest.
  Task<std::set<ListeningPort>> listening(SandboxId id);

  // Listens on that port of the guest's loopback, until this is cancelled or the sandbox ends.
  Task<> listen(SandboxId id, std::uint16_t port, HostPortListener listener);
  // Adds the connection to the egress log.
  Task<std::unique_ptr<async::Stream>> accept(SandboxId id, std::uint16_t port, std::uint32_t connection);

 private:
  const store::Sandbox& require_room(const SandboxId& id);
  void require_host_ports() const;

  SandboxRegistry& registry_;
  GuestAccess& guests_;
  bool allows_host_ports_;
};

}  // namespace airlock::control
