// The premises of a node that is this host.
#pragma once

#include "build/caches.h"
#include "build/workshop.h"
#include "cluster/depot.h"
#include "cluster/premises.h"

namespace airlock::cluster {

class LocalPremises final : public Premises {
 public:
  LocalPremises(node::LocalNode& node, node::Storage& storage, build::Workshop& workshop,
                build::Caches& caches)
      : node_(node), storage_(storage), workshop_(workshop), caches_(caches) {}

  Task<> extend_lease(std::chrono::milliseconds until) override {
    return node_.hypervisor().launcher.extend_lease(until);
  }
  Task<> describe(wire::Status& status) override;
  Task<> with_files_for(const wire::Call& call, Task<> work) override;
  Task<std::set<SnapshotId>> copied_snapshots() override { return depot_.copied_snapshots(); }
  Task<wire::Reply> serve(Talk& talk, const wire::Call& call) override;

  // For as long as the node runs. A status never waits for the disk, which may be very busy.
  Task<> keep_surveying();

 private:
  Task<> prepare(Talk& talk, const wire::Call& call);
  Task<> keep_warm(const wire::Call& call);
  Task<wire::Reply> build(Talk& talk, const wire::Call& call);
  Task<> export_disk(Talk& talk, const wire::Call& call);
  Task<wire::Reply> import_disk(Talk& talk);

  node::LocalNode& node_;
  node::Storage& storage_;
  build::Workshop& workshop_;
  build::Caches& caches_;
  Depot depot_{storage_};
  std::string kept_warm_;
  std::vector<std::string> disks_;
  bool out_of_disk_ = false;
};

}  // namespace airlock::cluster
