// Creating a sandbox from the user's options, with its workspace if it has one.
//
// Everything that can be checked without a server is checked first. A sandbox that is temporary, or whose
// workspace is still being copied, has a lease: a short timeout that the client renews. So a client that is
// killed leaves no temporary or half-made sandbox behind for long.
#pragma once

#include "client/new_sandbox/sandbox_options.h"
#include "client/process/remote_process.h"
#include "client/processes.h"
#include "client/sandboxes.h"

namespace airlock::client {

// Validated options, with the content of the files that they name. The files are read only once, because they
// may be pipes or may change.
struct SandboxSpec {
  explicit SandboxSpec(SandboxOptions user_options);

  [[nodiscard]] bool asks() const { return policy.contains("default") && policy.at("default") == "ask"; }

  SandboxOptions options;
  json::object policy;
  Variables env;
  json::array volumes;
};

class SandboxCreator {
 public:
  // Collects the workspace's files. This needs no server.
  SandboxCreator(const SandboxSpec& spec, Reporter& reporter);

  // Checks that the name is unused, and builds the image's template if necessary. Call this before create().
  Task<> prepare(ApiClient& api);
  // The entry point and the command of the image or the template. Throws if it has neither.
  Task<Arguments> default_command(ApiClient& api);
  // The sandbox is suspended after six hours without use, and any use wakes it.
  Task<> create(ApiClient& api);
  // Also starts the command detached, in the workspace if there is one. If anything fails, no sandbox is
  // left.
  Task<ProcessInfo> create_with_detached(ApiClient& api, ProcessOptions command);
  // Deletes the sandbox, unless it is kept.
  Task<> clean_up(ApiClient& api);

  // Empty until the server has created the sandbox.
  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] bool is_kept() const { return ready_ && spec_.options.is_kept(); }

 private:
  Task<> send_request(ApiClient& api);

  const SandboxSpec& spec_;
  Reporter& reporter_;
  std::list<Checkout> checkouts_;
  json::object request_;
  std::string id_;
  bool ready_ = false;
};

inline constexpr Duration kLeaseRenewalInterval = 1min;
// Ignores a failure, because the lease lasts for several intervals.
Task<> renew_lease(ApiClient& api, std::string sandbox_id);
// Runs until it is cancelled.
Task<> keep_renewing_lease(ApiClient& api, std::string sandbox_id);

}  // namespace airlock::client
