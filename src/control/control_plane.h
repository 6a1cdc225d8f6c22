// The control plane: tenants, sandboxes, snapshots, templates, volumes, secrets and the audit log, as every
// API sees them.
//
// The APIs only translate. Every decision is made here, by the same code on a single host and in a cluster.
// The difference is behind the interfaces in Backends, which the server chooses once at start-up.
//
// The records are the source of truth. An operation is stored before it begins and again before its reply,
// and the node is then made to match the record. A crash at any point leaves either the old state or the new
// one usable.
//
// Everything runs on the one event loop. Work that outlives a request belongs to `tasks`, so close() must be
// awaited before the control plane is destroyed.
#pragma once

#include "control/egress/egress_review.h"
#include "control/events/sandbox_events.h"
#include "control/events/webhook_dispatcher.h"
#include "control/events/webhooks.h"
#include "control/guest/guest_archives.h"
#include "control/guest/guest_interpreter.h"
#include "control/guest/guest_ports.h"
#include "control/guest/guest_watchers.h"
#include "control/guest/sessions.h"
#include "control/operations/async_operations.h"
#include "control/operations/idempotency_store.h"
#include "control/operations/metrics_collector.h"
#include "control/operations/secret_operations.h"
#include "control/operations/tenant_operations.h"
#include "control/sandbox/monitor.h"
#include "control/sandbox/on_demand_templates.h"
#include "control/sandbox/sandboxes.h"

namespace airlock::control {

// What the control plane runs on. All of it must outlive the control plane.
struct Backends {
  store::Database& database;
  store::AuditLog& audit_log;
  const Sealer& sealer;
  Fleet& fleet;
  Peers& peers;
  Ownership& ownership;
  Failover& failover;
  build::Builder& builder;
  OutboundHttp& outbound;
};

struct ControlOptions {
  Resources default_resources;
  policy::Presets presets;
  // The URL at which verifiers of identity tokens reach this server.
  std::string issuer_url;
  AuditOptions audit;
  // How many new templates are tried in a guest at a time.
  size_t builders = BuildOptions().builders;
  std::uint32_t max_session_memory_mib = RequestLimits().max_session_memory_mib;
  std::uint32_t max_replies_mib = RequestLimits().max_replies_mib;
  bool allows_host_ports = true;
  secret_sources::Config secret_sources;
};

struct ControlPlane {
  ControlPlane(const Backends& backends, const ControlOptions& options);

  // Reads the tenants, keys and secrets, encrypts any variables that are stored in clear, and starts the
  // audit log. `bootstrap_key` and `other_bootstrap_keys` become admin keys of the default tenant.
  Task<> load(std::string bootstrap_key, std::vector<std::string> other_bootstrap_keys = {});
  // For a single host: takes over the sandboxes that an earlier server left on the node.
  Task<> adopt_sandboxes(NodeId id, node::InProcessNode& node);
  // Starts the periodic work, such as erasing old records and enforcing storage quotas.
  void start();
  // Writes the audit records that are waiting. A failure is logged.
  Task<> flush_audit_log();
  // Cancels all background work. For an orderly stop, await registry.stop() first.
  Task<> close() { return tasks.close(); }

  async::TaskScope tasks;
  Tenants tenants;
  Keys keys;
  Metrics metrics;
  ExternalSecrets external_secrets;
  Secrets secrets;
  Audit audit;
  LifecycleEvents events;
  Quotas quotas;
  PackageSources package_sources;
  WorkloadIdentity identity;
  Policies policies;
  OutboundHttp& outbound;
  SandboxEvents sandbox_events;
  Webhooks webhooks;
  WebhookDispatcher webhook_dispatcher;
  Services services;
  Snapshots snapshots{services};
  Templates templates{services, snapshots};
  Builds builds;
  Volumes volumes;
  SandboxRegistry registry{services, snapshots};
  SandboxFactory factory{services, registry, templates, snapshots, volumes};
  OnDemandTemplates on_demand{templates, builds, factory};
  Sandboxes sandboxes{services, registry, snapshots};
  SandboxEgress egress{services, registry};
  EgressReview egress_review{services, registry, egress};
  SandboxMonitor monitor{services, registry};

  GuestAccess guests{registry};
  GuestProcesses processes{registry};
  GuestFiles files{registry};
  GuestArchives archives{registry, processes, files, tasks};
  GuestWatchers watchers{registry};
  GuestPorts ports;
  GuestInterpreter interpreter{registry, egress};
  Sessions sessions;

  AsyncOperations operations{services, registry};
  IdempotencyStore idempotency;
  SecretOperations secret_operations{secrets, egress};
  TenantOperations tenant_operations{services, tenants, keys, templates};
  MetricsCollector metrics_collector{services, tenants, monitor, builds};
};

}  // namespace airlock::control
