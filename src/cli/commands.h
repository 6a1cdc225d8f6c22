// The commands, one to a file. Each returns its exit status, or throws.
#pragma once

#include "base/process.h"
#include "build/workshop.h"
#include "cli/data_dir.h"
#include "cli/door_options.h"
#include "cli/egress_options.h"
#include "cli/table.h"
#include "control/audit.h"
#include "node/local_node.h"

namespace airlock::cli {

inline constexpr const char* kUsualListen = "127.0.0.1:7700";

struct RecordFlags {
  std::string log_format = "text";
  std::string log_level = "info";
  control::AuditOptions audit;
  std::string syslog;
};

// `serve` or `node`.
enum class Role : bool { server, node };

struct ClusterFlags {
  std::string credentials;
  // A replica's.
  std::string database;
  std::string blobs;
  std::vector<std::string> region_blobs;
  std::string listen = "127.0.0.1:7701";
  std::string advertise;
  unsigned lease_seconds = 120;
  // A node's.
  std::vector<std::string> join;
  std::string name;
  std::string region;
};

struct ServeOptions {
  Role role = Role::server;
  std::string listen = kUsualListen;
  std::string vmm = "auto";
  Resources resources;
  node::NodeOptions node;
  vmm::DiskRate disk_rate;
  DoorFlags door;
  EgressFlags egress;
  build::WorkshopOptions workshop;
  RecordFlags records;
  ClusterFlags cluster;
  // For `down`, when sandboxes run and no server does.
  bool only_to_suspend = false;
};
int serve(const DataDir& data, const ServeOptions& options);

struct SizeFlags {
  std::optional<std::uint32_t> cpus;
  std::optional<std::uint32_t> memory_mib;
  std::optional<std::uint32_t> disk_mib;

  void add_to(boost::json::object& request) const {
    if (cpus) request["cpuCount"] = *cpus;
    if (memory_mib) request["memoryMB"] = *memory_mib;
    if (disk_mib) request["diskSizeMB"] = *disk_mib;
  }
};

struct BuildOptions {
  std::string name;
  std::string image;
  std::string file;
  std::string context;
  std::string target;
  std::vector<std::string> arguments;
  std::string username;
  std::string start;
  std::string ready;
  bool no_cache = false;
  SizeFlags size;
  PolicyFlags policy;
};
int build_template(const Whereabouts& server, const BuildOptions& options);
int list_templates(const Whereabouts& server, AsJson as_json);
int remove_template(const Whereabouts& server, const std::string& text);
int export_template(const Whereabouts& server, const std::string& name, const std::string& file);
int import_template(const Whereabouts& server, const std::string& file, const std::string& name);
int df(const Whereabouts& server, AsJson as_json);
int prune(const Whereabouts& server);

int set_secret(const Whereabouts& server, const std::string& name, const std::vector<std::string>& hosts);
int list_secrets(const Whereabouts& server, AsJson as_json);
int remove_secret(const Whereabouts& server, const std::string& name);

struct TenantOptions {
  std::string name;
  // As the API takes it.
  boost::json::object quota;
};
int create_tenant(const Whereabouts& server, const TenantOptions& options);
int set_quota(const Whereabouts& server, const TenantOptions& options);
int list_tenants(const Whereabouts& server, AsJson as_json);
int remove_tenant(const Whereabouts& server, const std::string& name);

struct KeyOptions {
  std::string name;
  std::string tenant;
  bool admin = false;
};
int create_key(const Whereabouts& server, const KeyOptions& options);
int list_keys(const Whereabouts& server, const KeyOptions& options, AsJson as_json);
int revoke_key(const Whereabouts& server, const std::string& id);

struct AuditFlags {
  std::string sandbox;
  std::string action;
  std::string tenant;
  bool all_tenants = false;
  std::int64_t after = 0;
  bool follow = false;
};
int audit(const Whereabouts& server, const AuditFlags& flags);

int gateway(const fs::path& mount_point);

int prepare();
enum class Trust : bool { system, own_authority_too };
int env(const DataDir& data, Trust trust);
int down(const DataDir& data);
int rekey(const DataDir& data);

int doctor(const DataDir& data);
int doctor_kvm();

struct BenchOptions {
  std::string vmm = "auto";
  // A part's name. Empty for all.
  std::string only;
  // A file.
  std::string interpreter;
  // Programs.
  std::string python;
  std::string nginx;
  unsigned seconds = 300;
  unsigned burst = 100;
  unsigned alive = 100;
  unsigned suspended = 2000;
  std::string database;
  unsigned nodes = 200;
  unsigned records = 100000;
  std::optional<unsigned> rounds;
  unsigned pool_size = 2;
  double rate = 0.2;
};
int bench(const BenchOptions& options);

}  // namespace airlock::cli
