#include "control/guest/guest_ports.h"

#include "base/guest_network.h"
#include "control/guest/agent_protocol.h"
#include "control/guest/guest_files.h"
#include "node/guest/guest_socket.h"

namespace airlock::control {
namespace {

Task<std::unique_ptr<async::Stream>> open_guest_socket(SandboxRegistry& registry, SandboxId id,
                                                       std::uint16_t port, guest::Request request) {
  const AgentCallPtr call = co_await call_agent(registry, {std::move(id)}, std::move(request));
  co_await async::with_timeout(60s, fmt::format("connecting to port {}", port),
                               call->expect(guest::Reply::kDone));
  co_return std::make_unique<node::GuestSocket>(std::move(*call));
}

Task<> add_listeners_in(GuestFiles& files, SandboxId id, std::string path, std::set<ListeningPort>& ports) {
  FileReader reader = co_await files.open({std::move(id)}, {.path = std::move(path)});
  TcpTableParser parser;
  for (;;) {
    const std::string_view chunk = co_await reader.read();
    if (chunk.empty() || !parser.feed(chunk)) break;
  }
  ports.merge(parser.finish());
}

}  // namespace

const store::Sandbox& GuestPorts::require_room(const SandboxId& id) {
  // Below the node's limit on calls, so that visitors to a public port cannot lock out the sandbox's owner.
  constexpr size_t kMaxActiveRequests = 768;
  const store::Sandbox* sandbox = registry_.running(id);
  if (sandbox == nullptr) throw not_running_error(id);
  if (registry_.live(id)->active_requests > kMaxActiveRequests)
    throw Error(ErrorCode::exhausted,
                fmt::format("the sandbox has {} requests open, which is the limit", kMaxActiveRequests));
  return *sandbox;
}

void GuestPorts::require_host_ports() const {
  if (!allows_host_ports_)
    throw Error(ErrorCode::permission_denied,
                "this server's operator forbids host ports, with --no-host-ports");
}

Task<std::unique_ptr<async::Stream>> GuestPorts::connect(SandboxId id, std::uint16_t port) {
  guest::Request request;
  request.mutable_dial()->set_port(port);
  request.mutable_dial()->set_loopback_too(require_room(id).ingress.loopback_too);
  co_return co_await open_guest_socket(registry_, std::move(id), port, std::move(request));
}

Task<std::set<ListeningPort>> GuestPorts::listening(SandboxId id) {
  GuestFiles files(registry_);
  std::set<ListeningPort> ports;
  const auto read_tables = [&]() -> Task<> {
    co_await add_listeners_in(files, id, "/proc/net/tcp", ports);
    // A kernel without IPv6 has no such file.
    const auto error = co_await async::attempt(add_listeners_in(files, id, "/proc/net/tcp6", ports));
    if (error && error->code() != ErrorCode::not_found) error->rethrow();
  };
  co_await async::with_timeout(30s, "listing the guest's ports", read_tables());
  ports.erase({guest::PORT, kGuestEnd.address});
  co_return ports;
}

Task<> GuestPorts::listen(SandboxId id, std::uint16_t port, HostPortListener listener) {
  require_host_ports();
  bool has_listened = false;
  const auto listen_once = [&]() -> Task<> {
    guest::Request request;
    request.set_listen(port);
    const AgentCallPtr call = co_await call_agent(registry_, {id}, std::move(request));
    co_await call->expect(guest::Reply::kDone);
    has_listened = true;
    co_await listener.on_listening();
    for (;;)
      co_await listener.on_connection(
          (co_await call->expect(guest::Reply::kConnection)).connection().number());
  };
  // After a pause, the port is in use until the agent has noticed that the earlier call is over.
  while (const auto error = co_await async::attempt(listen_once())) {
    co_await async::throw_if_cancelled();
    if (!has_listened) error->rethrow();
    co_await async::sleep(100ms);
    co_await guests_.until_running(id);
  }
}

Task<std::unique_ptr<async::Stream>> GuestPorts::accept(SandboxId id, std::uint16_t port,
                                                        std::uint32_t connection) {
  require_host_ports();
  node::Node& node = registry_.fleet().node(require_room(id).node);
  guest::Request request;
  request.mutable_accept()->set_port(port);
  request.mutable_accept()->set_number(connection);
  auto stream = co_await open_guest_socket(registry_, id, port, std::move(request));
  co_await node.log_host_port(id, port);
  co_return stream;
}

}  // namespace airlock::control
