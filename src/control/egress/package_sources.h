// The rules behind the preset "@packages". They are the sources that a template's own pip, npm and apt
// report. Each template is asked once, in a VM that has no network and no other use.
#pragma once

#include <boost/json.hpp>

#include "async/condition.h"
#include "control/fleet/fleet.h"

namespace airlock::control {

class PackageSources {
 public:
  explicit PackageSources(Fleet& fleet) : fleet_(fleet) {}

  // Saves asking `base`, whose sources are each client's default unless a mirror replaces it. Call this only
  // if every node has these mirrors.
  void set_base(Digest disk, const Variables& mirrors);
  Task<boost::json::array> rules_for(node::VmConfig vm_config);

 private:
  // A client's settings may come from the profile's variables, or from the home directory of its user.
  using Key = std::tuple<TenantId, Digest, std::string, Variables>;

  static Task<std::string> ask(node::Node& node, const SandboxId& probe, const VmId& vm);

  Fleet& fleet_;
  async::Mutex probing_;
  std::optional<Digest> base_disk_;
  boost::json::array base_rules_;
  std::map<Key, boost::json::array> known_;
};

}  // namespace airlock::control
