// The user's choices for a new sandbox.
#pragma once

#include "client/new_sandbox/env_file.h"
#include "client/policy_options.h"
#include "client/size_options.h"
#include "client/workspace/checkout.h"

namespace airlock::client {

struct SandboxOptions {
  // Whether the sandbox outlives the command that created it.
  [[nodiscard]] bool is_kept() const { return keep || has_workspace(); }
  [[nodiscard]] bool has_workspace() const { return !workspace.directory.empty(); }

  std::string template_name = "base";
  // If set, this replaces `template_name`.
  std::string image;
  std::string name;
  SizeOptions size;
  PolicyOptions policy;
  EnvOptions env;
  WorkspaceOptions workspace;
  // Each is NAME:PATH or NAME:PATH:ro.
  Arguments volumes;
  bool keep = false;
  // A duration, such as "30m". Empty for no deadline.
  std::string timeout;
};

}  // namespace airlock::client
