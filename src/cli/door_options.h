// The flags of `serve` that say under which names and certificates it is reached, and within which limits.
#pragma once

#include "api/ingress/door.h"
#include "api/options.h"
#include "cli/data_dir.h"

namespace airlock::cli {

struct DoorFlags {
  std::string domain = "sbx.localhost";
  std::string certificate;
  std::string key;
  bool allow_plain_http = false;
  // If it is given, it outranks that.
  std::optional<bool> require_tls;
  api::Options requests;
};

// With no more connections than the process has descriptors for.
api::Options api_options_from(const DoorFlags& flags);

// Checks the flags and reads their files.
api::ingress::DoorSetup door_setup_from(const DoorFlags& flags);

// Unless the operator gave a certificate: loads the server's own authority, making it on first use, and
// leaves its certificate where clients can read it. It is not the one that guests trust, which signs for any
// name.
void add_own_authority(api::ingress::DoorSetup& setup, const DoorFlags& flags, const DataDir& data);

}  // namespace airlock::cli
