// The handlers that routes.cpp refers to, grouped by the file that defines them.
#pragma once

#include "api/v1/call.h"

namespace airlock::api::v1 {

// A handler returns the body of its reply, or null if it has sent the response itself.
using Handler = Task<json::value>(Call&);

// create.cpp
Handler create_sandbox;
// sandboxes.cpp
Handler get_sandbox, update_sandbox, list_ports, get_port, get_usage, get_log;
// sandbox_list.cpp
Handler list_sandboxes;
// lineage.cpp
Handler get_lineage;
// tunnel.cpp
Handler open_tunnel, serve_host_port, accept_host_port_connection;
// ssh.cpp
Handler serve_ssh;
// operations.cpp
Handler delete_sandbox, pause_sandbox, suspend_sandbox, wake_sandbox, get_operation;
// snapshots.cpp
Handler fork_sandbox, roll_back_sandbox, create_snapshot, list_snapshots, get_snapshot, delete_snapshot;
// commands.cpp
Handler run_command, create_command, start_detached_process;
// sessions.cpp
Handler stream_session, attach_to_session;
// processes.cpp
Handler list_processes, get_process, kill_process, signal_process, feed_process, resize_terminal,
    rejoin_process;
// files.cpp
Handler read_file, write_file, remove_file, stat_file, list_directory, make_directory, move_file;
// archives.cpp
Handler read_archive, write_archive;
// volumes.cpp
Handler create_volume, list_volumes, get_volume, delete_volume, snapshot_volume, clone_volume;
// egress.cpp
Handler get_policy, put_policy, update_policy, extend_policy, revoke_rules, give_secrets, take_secrets,
    check_policy, get_learned_policy, list_presets, get_egress_log, get_blocked, list_blocked, list_questions,
    answer_question;
// secrets.cpp
Handler list_secrets, get_secret, put_secret, delete_secret;
// templates.cpp
Handler list_templates, get_template, update_template, delete_template;
// builds.cpp
Handler build_template, inspect_image, list_builds, get_build, get_upload, put_upload, export_template,
    import_template, import_template_as_exported;
// tenants.cpp
Handler get_caller, create_key, list_keys, revoke_key, create_tenant, list_tenants, get_tenant, update_tenant,
    delete_tenant;
// audit.cpp
Handler read_audit, stream_lifecycle;
// nodes.cpp
Handler list_nodes, drain_node, resume_node;
// server.cpp
Handler get_storage, prune_storage, get_metrics, check_health, check_readiness, get_openapi;

}  // namespace airlock::api::v1
