// The running VM of one volume, and its NFS servers. guest/volume/nfs_server.h says why each mount has its
// own.
#pragma once

#include "node/vm/vm.h"

namespace airlock::node {

enum class VolumeAccess : bool { read_write, read_only };

class VolumeVm : public std::enable_shared_from_this<VolumeVm> {
 public:
  // The VM's memory has room for this many NFS servers.
  static constexpr size_t kMaxMounts = 128;

  // The server stops when this is destroyed.
  struct NfsServer {
    AgentCall call;
    std::uint16_t number;
  };

  // The VM is in use while one of these exists.
  using Use = std::shared_ptr<VolumeVm>;

  // A mount's own NFS server.
  struct Export {
    Use volume;
    NfsServer server;
    std::shared_ptr<const void> permit;

    [[nodiscard]] bool has_ended() const { return volume->vm().ended(); }
    [[nodiscard]] Task<std::unique_ptr<async::Stream>> connect() const;
  };

  explicit VolumeVm(std::shared_ptr<Vm> vm) : vm_(std::move(vm)) {}

  Vm& vm() { return *vm_; }
  Use use();
  // Ends once there has been no Use for that long.
  Task<> until_unused_for(Duration time);
  [[nodiscard]] bool is_used() const { return uses_ > 0; }

  [[nodiscard]] bool is_mounted() const { return permits_.use_count() > 1; }
  void require_room_for_mount() const;
  // Also starts a spare server for the next call, since starting one takes longer than a create.
  Task<Export> make_export(VolumeAccess access);

 private:
  Task<NfsServer> start_server(VolumeAccess access);
  static Task<> start_spare(std::shared_ptr<VolumeVm> self, VolumeAccess access);

  std::shared_ptr<Vm> vm_;
  size_t uses_ = 0;
  async::Condition uses_changed_;
  std::shared_ptr<const void> permits_ = std::make_shared<char>();
  // Without a value while the spare is starting.
  std::map<VolumeAccess, std::optional<NfsServer>> spares_;
  std::uint16_t last_number_ = 0;
};

}  // namespace airlock::node
