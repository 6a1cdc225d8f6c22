// The settings that let a guest's programs work through the gateway unchanged: the name server, the trusted
// certificates and the operator's package mirrors. They are applied once, when a guest has mounted its
// template.
#pragma once

#include "node/vm/vm.h"

namespace airlock::node {

struct GuestSetup {
  // The gateway's CA, plus the --upstream-ca certificates for connections that the gateway does not inspect.
  std::string ca_pem;
  // Mirror URLs by client: pip, npm, apt, apt-security.
  Variables mirrors;

  [[nodiscard]] std::string fingerprint() const;
  // Variables for programs that bring their own CA list. A sandbox's own variables override these.
  [[nodiscard]] Variables environment() const;
  Task<> apply(Vm& vm, Variables own_env) const;
};

}  // namespace airlock::node
