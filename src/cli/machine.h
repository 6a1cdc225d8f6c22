// This host as something that runs VMs, for a server on its own or a cluster's node.
#pragma once

#include "cli/commands.h"
#include "crypto/seal.h"

namespace airlock::cli {

// What root hands to the unprivileged process.
struct Inheritance {
  fs::path store;
  image::Stock stock;
  jail::Programs programs;
  std::optional<std::string> kvm_obstacle;
  Fd launcher_socket;
  Fd launcher_pidfd;
  EgressOptions egress;
};

// Does what needs root, leaves the launcher behind as root, and becomes the service user. The caller holds
// the data directory's lock, and has one thread.
Inheritance give_up_root(const DataDir& data, const Fd& lock, EgressOptions egress, Role role);
// Each stream to a guest takes two descriptors.
void raise_descriptor_limit();
// One host's, which is kept sealed in its store. It is made on first use.
Secret guest_authority_in(const fs::path& store, const Sealer& sealer);
inline constexpr const char* kAuthorityFile = "authority.sealed";
inline constexpr const char* kAuthoritySealName = "the certificate authority";

class Machine {
 public:
  Machine(Inheritance inheritance, const ServeOptions& options, const Secret& guest_authority);

  // `is_exposed`: other hosts can have it run code. From now on, the launcher's death ends the process.
  Task<> start(bool is_exposed);

  node::LocalNode& node() { return *node_; }
  build::Workshop& workshop() { return *workshop_; }
  node::Storage& storage() { return storage_; }
  [[nodiscard]] const EgressOptions& egress() const { return inheritance_.egress; }

 private:
  Task<std::unique_ptr<vmm::Driver>> choose_driver(bool is_exposed);
  Task<> await_launcher_death();

  const ServeOptions& options_;
  Inheritance inheritance_;
  tls::Authority authority_;
  jail::Client launcher_;
  node::Storage storage_;
  std::unique_ptr<vmm::Driver> driver_;
  std::unique_ptr<node::LocalNode> node_;
  std::unique_ptr<build::Workshop> workshop_;
};

}  // namespace airlock::cli
