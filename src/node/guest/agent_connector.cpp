#include "node/guest/agent_connector.h"

#include "async/tcp.h"
#include "base/guest_network.h"
#include "base/scope_guard.h"
#include "proto/guest.pb.h"

namespace airlock::node {
namespace {

constexpr std::uint32_t kSocketBatch = 8;
constexpr size_t kMaxConnections = 1024;

}  // namespace

Task<> connect_to_agent(async::Descriptor& socket) {
  // An orderly close would linger, and keep a dead VM's network namespace alive.
  socket.reset_on_close();
  co_await async::connect(socket, async::Endpoint(kGuestEnd.endpoint(guest::PORT)));
}

class AgentConnector::Connection final : public async::Descriptor {
 public:
  Connection(Fd socket, std::shared_ptr<AgentConnector> connector)
      : Descriptor(std::move(socket)), connector_(std::move(connector)) {
    connector_->connections_.insert(this);
  }
  ~Connection() override { connector_->connections_.erase(this); }

 private:
  std::shared_ptr<AgentConnector> connector_;
};

Task<> AgentConnector::fetch_sockets() {
  for (Fd& socket : co_await launcher_.make_sockets(vm_, kSocketBatch)) {
    if (!aborted_) spare_sockets_.push_back(std::move(socket));
  }
}

Task<Fd> AgentConnector::take_socket() {
  while (spare_sockets_.empty()) {
    const auto error = aborted_ ? std::nullopt : co_await async::attempt(fetch_sockets());
    if (error && error->code() == ErrorCode::exhausted) error->rethrow();
    if (error || aborted_) throw Error(ErrorCode::disconnected, "the sandbox's VM cannot be reached");
  }
  Fd socket = std::move(spare_sockets_.back());
  spare_sockets_.pop_back();
  co_return socket;
}

Task<std::unique_ptr<async::Stream>> AgentConnector::open() {
  auto self = shared_from_this();
  if (preopened_) co_return std::move(preopened_);
  if (connections_.size() >= kMaxConnections) {
    throw Error(ErrorCode::exhausted,
                fmt::format("the sandbox has {} calls open, which is the limit", kMaxConnections));
  }
  auto connection = std::make_unique<Connection>(co_await take_socket(), std::move(self));
  ScopeGuard failed([this] { connect_failed_.notify_all(); });
  co_await connect_to_agent(*connection);
  failed.dismiss();
  co_return connection;
}

Task<std::unique_ptr<async::Stream>> AgentConnector::connect(sockaddr_in endpoint) {
  auto self = shared_from_this();
  auto connection = std::make_unique<Connection>(co_await take_socket(), std::move(self));
  connection->reset_on_close();
  ScopeGuard failed([this] { connect_failed_.notify_all(); });
  co_await async::connect(*connection, async::Endpoint(endpoint));
  failed.dismiss();
  co_return connection;
}

Task<Fd> AgentConnector::listen(std::uint16_t port) {
  co_return async::listen_on(async::Endpoint(kHostEnd.endpoint(port)), co_await take_socket());
}

Task<AgentConnector::Probe> AgentConnector::probe(Duration limit) {
  async::Descriptor socket(co_await take_socket());
  const auto error =
      co_await async::attempt(async::with_timeout(limit, "connecting", connect_to_agent(socket)));
  if (!error) co_return Probe::accepted;
  if (error->code() == ErrorCode::exhausted) error->rethrow();
  co_return error->code() == ErrorCode::timed_out ? Probe::unanswered : Probe::refused;
}

Task<> AgentConnector::preopen() {
  auto connection = co_await open();
  if (!aborted_) preopened_ = std::move(connection);
}

void AgentConnector::abort() {
  aborted_ = true;
  spare_sockets_.clear();
  drop_connections();
}

void AgentConnector::drop_connections() {
  preopened_.reset();
  for (async::Descriptor* connection : connections_) connection->close();
}

}  // namespace airlock::node
