// A replica's place in the cluster. Each second it counts a beat in the database, for itself and for each
// node that it has heard from, and reads who else is there.
//
// A node may run until a time by its own clock, which it gave before its count rose, plus the lease. It is
// given up only once a replica has seen that count stand still for longer than the lease. So by then it has
// been frozen.
#pragma once

#include "cluster/nodes.h"
#include "cluster/replicas.h"
#include "cluster/vigil.h"
#include "control/live_sandbox.h"

namespace airlock::cluster {

class Membership {
 public:
  struct Setup {
    ReplicaId id;
    // Where nodes and other replicas reach it.
    std::string address;
    std::chrono::seconds lease;
    const Identity& identity;
    // When a tenant or a key has changed.
    std::function<Task<>()> reload_directory;
  };

  Membership(Setup setup, store::Roster& roster, control::Services& services, Nodes& nodes,
             Replicas& replicas)
      : setup_(std::move(setup)), roster_(roster), services_(services), nodes_(nodes), replicas_(replicas) {}

  Task<> join();
  // Ends if the others have given this replica up, after which it must do nothing more.
  Task<> keep_beating();
  Task<> keep_accepting(async::Descriptor& listener);
  // Its sandboxes then fall to the others at once.
  Task<> leave();

 private:
  Task<bool> beat();
  void take_nodes(const store::Roll& roll, const std::set<NodeId>& known_before);
  Task<> judge(const store::Roll& roll);
  Task<> welcome(Fd socket);
  Task<wire::Welcome> enrol(wire::Hello hello);
  Task<> attend(RemoteNode& node, std::shared_ptr<Attachment> attachment, bool adopted);
  [[nodiscard]] wire::Beat beat_until(std::int64_t lease_until_ms) const;

  Setup setup_;
  store::Roster& roster_;
  control::Services& services_;
  Nodes& nodes_;
  Replicas& replicas_;
  Vigil vigil_;
  std::string directory_;
  std::uint64_t attachments_ = 0;
};

}  // namespace airlock::cluster
