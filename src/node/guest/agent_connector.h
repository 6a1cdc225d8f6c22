// Connects to one guest's agent. Each call gets its own TCP connection over the tap, so the kernel does the
// flow control and no call can stall another.
#pragma once

#include <netinet/in.h>

#include <set>

#include "async/descriptor.h"
#include "base/id.h"
#include "jail/launcher_client.h"

namespace airlock::node {

// `socket` must belong to the VM's network namespace.
Task<> connect_to_agent(async::Descriptor& socket);

class AgentConnector : public std::enable_shared_from_this<AgentConnector> {
 public:
  AgentConnector(jail::LauncherClient& launcher, VmId vm) : launcher_(launcher), vm_(std::move(vm)) {}

  Task<std::unique_ptr<async::Stream>> open();
  // For another server in the guest.
  Task<std::unique_ptr<async::Stream>> connect(sockaddr_in endpoint);
  // Returns a socket on which the guest's connections to that port of the host arrive.
  Task<Fd> listen(std::uint16_t port);

  // Opens the connection that the next open() returns, so that open() does not wait for the guest's
  // handshake.
  Task<> preopen();

  enum class Probe : std::uint8_t { accepted, refused, unanswered };
  // Tests whether the agent's port accepts a connection within the limit.
  Task<Probe> probe(Duration limit);
  // Notified when an open() or a connect() is refused or cancelled.
  async::Condition& connect_failed() { return connect_failed_; }

  // Closes all connections and refuses new ones. Nothing else would close the connections to a dead VM, and
  // each keeps its network namespace alive.
  void abort();
  // Closes the open connections, but allows new ones.
  void drop_connections();

 private:
  class Connection;

  Task<Fd> take_socket();
  Task<> fetch_sockets();

  jail::LauncherClient& launcher_;
  VmId vm_;
  std::vector<Fd> spare_sockets_;
  std::set<async::Descriptor*> connections_;
  std::unique_ptr<async::Stream> preopened_;
  bool aborted_ = false;
  async::Condition connect_failed_;
};

}  // namespace airlock::node
