// Carries one mount's NFS connection from a sandbox's VM to its volume's VM. It copies bytes, and parses
// none.
//
// The relay listens in the sandbox's network namespace, so only that guest can reach it. The volume and the
// access are fixed when the relay is made, and nothing that the guest sends can change them.
#pragma once

#include "base/volume_mount.h"
#include "node/volume/local_volumes.h"

namespace airlock::node {

class VolumeRelay {
 public:
  // The relays run until the VM ends. Each starts the volume's VM when the guest connects, also after that VM
  // has died.
  static Task<std::vector<std::shared_ptr<VolumeRelay>>> start_all(LocalVolumes& volumes,
                                                                   std::shared_ptr<Vm> vm, TenantId tenant,
                                                                   VolumeMounts mounts);

  VolumeRelay(LocalVolumes& volumes, TenantId tenant, VolumeMount mount, std::uint16_t port, Fd listener);

  // Starts the mount's NFS server now, so that the caller learns of a failure.
  Task<> prepare(LocalVolumes::Memory memory);
  [[nodiscard]] guest::VolumeMount guest_mount() const;

 private:
  static Task<> run(std::shared_ptr<VolumeRelay> self, std::shared_ptr<Vm> vm);
  Task<> serve();
  Task<Fd> accept_from_kernel();
  Task<> relay(Fd connection);

  LocalVolumes& volumes_;
  TenantId tenant_;
  VolumeMount mount_;
  std::uint16_t port_;
  async::Descriptor listener_;
  async::Mutex preparing_;
  std::optional<VolumeVm::Export> export_;
};

}  // namespace airlock::node
