// All settings of `airlock serve` and `airlock node`, as plain data.
#pragma once

#include "base/resources.h"
#include "config/component_options.h"

namespace airlock {

struct ListenerFlags {
  std::string domain = "sbx.localhost";
  // Empty for one that is made from the domain.
  std::string issuer_url;
  std::string secret_sources;
  std::string certificate;
  std::string key;
  bool allow_plain_http = false;
  // If this is set, it overrides allow_plain_http.
  std::optional<bool> require_tls;
  RequestLimits requests;
};

struct EgressFlags {
  std::vector<std::string> dns;
  std::vector<std::string> upstream_ca;
  std::vector<std::string> allow_private;
  std::string upstream_proxy;
  std::vector<std::string> no_proxy;
  bool resolve_before_proxy = false;
  std::string ceiling;
  std::string presets;
  std::vector<std::string> mirrors;
  std::uint32_t max_flows = 512;
  std::uint32_t max_dns_rate = 200;
  std::uint32_t max_bandwidth_mib = 256;
};

inline constexpr const char* kDefaultListenAddress = "127.0.0.1:7700";

struct LoggingFlags {
  std::string log_format = "text";
  std::string log_level = "info";
  AuditOptions audit;
  std::string syslog;
};

// `serve` or `node`.
enum class Role : bool { server, node };

struct ClusterFlags {
  std::string credentials;
  // Only for a replica.
  std::string database;
  std::string blobs;
  std::vector<std::string> region_blobs;
  std::string listen = "127.0.0.1:7701";
  std::string advertise;
  unsigned lease_seconds = 120;
  // Only for a node.
  std::vector<std::string> join;
  std::string name;
  std::string region;
};

struct ServeOptions {
  Role role = Role::server;
  std::string listen = kDefaultListenAddress;
  std::string vmm = "auto";
  bool allow_firecracker_without_seccomp = false;
  Resources resources;
  NodeOptions node;
  DiskRate disk_rate;
  ListenerFlags listener;
  EgressFlags egress;
  BuildOptions builds;
  LoggingFlags records;
  ClusterFlags cluster;
  // Set by `airlock down` when sandboxes are running without a server. The server starts only to suspend
  // them.
  bool only_to_suspend = false;
};
}  // namespace airlock
