// Every command of `airlock`, in the order of `airlock --help`.
//
// To add a command, write a file in commands/ that defines a function `void add_NAME_command(CommandLine&)`,
// and add one line here.
#pragma once

#include "command_line/command_line.h"

namespace airlock::cli {

// clang-format off
#define AIRLOCK_COMMANDS(SECTION, COMMAND) \
  SECTION("Sandboxes")                     \
  COMMAND(add_run_command)                 \
  COMMAND(add_create_command)              \
  COMMAND(add_exec_command)                \
  COMMAND(add_agent_command)               \
  COMMAND(add_attach_command)              \
  COMMAND(add_ps_command)                  \
  COMMAND(add_ls_command)                  \
  COMMAND(add_inspect_command)             \
  COMMAND(add_log_commands)                \
  COMMAND(add_cp_command)                  \
  COMMAND(add_diff_command)                \
  COMMAND(add_pull_push_and_sync_commands) \
  COMMAND(add_approve_command)             \
  COMMAND(add_ssh_commands)                \
  COMMAND(add_port_forward_command)        \
  COMMAND(add_lifecycle_commands)          \
  COMMAND(add_fork_command)                \
  COMMAND(add_snapshot_commands)           \
  COMMAND(add_mcp_command)                 \
  SECTION("Network")                       \
  COMMAND(add_allow_and_revoke_commands)   \
  COMMAND(add_policy_commands)             \
  COMMAND(add_watch_command)               \
  SECTION("Templates and storage")         \
  COMMAND(add_template_commands)           \
  COMMAND(add_volume_commands)             \
  COMMAND(add_storage_commands)            \
  SECTION("Secrets and teams")             \
  COMMAND(add_login_commands)              \
  COMMAND(add_secret_commands)             \
  COMMAND(add_tenant_commands)             \
  COMMAND(add_key_commands)                \
  COMMAND(add_audit_command)               \
  SECTION("Diagnostics")                   \
  COMMAND(add_selftest_command)            \
  SECTION("This host")                     \
  COMMAND(add_delegated_server_commands)   \
  COMMAND(add_env_command)                 \
  COMMAND(add_delegated_bench_command)     \
  COMMAND(add_cluster_commands)            \
  COMMAND(add_completion_commands)         \
  COMMAND(add_manual_command)
// clang-format on

#define AIRLOCK_SKIP_SECTION(heading)
#define AIRLOCK_DECLARE_COMMAND(function) void function(CommandLine& line);
AIRLOCK_COMMANDS(AIRLOCK_SKIP_SECTION, AIRLOCK_DECLARE_COMMAND)
#undef AIRLOCK_DECLARE_COMMAND
#undef AIRLOCK_SKIP_SECTION

}  // namespace airlock::cli
