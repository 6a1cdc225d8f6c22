// `airlock serve --database`, `airlock node` and `airlock cluster`.
#pragma once

#include "cli/commands.h"
#include "cluster/archive.h"

namespace airlock::cli {

// These two end only by throwing, or by ending the process.
void run_replica(const ServeOptions& options);
void run_node(const DataDir& data, const ServeOptions& options);

cluster::BlobStores blob_stores_from(const ClusterFlags& flags);
// Throws unless the database has been used with no other storage key.
Task<> require_same_key(store::Database& database, const Sealer& sealer);

struct InitOptions {
  std::string directory;
  std::string domain = DoorFlags().domain;
  // A data directory, or nothing.
  std::string from;
};
int init_cluster(const InitOptions& options);
int migrate_cluster(const ClusterFlags& flags);
int import_into_cluster(const DataDir& data, const ClusterFlags& flags);

int list_nodes(const Whereabouts& server, AsJson as_json);
// It returns once the node is empty.
int drain_node(const Whereabouts& server, const std::string& name);
int resume_node(const Whereabouts& server, const std::string& name);

}  // namespace airlock::cli
