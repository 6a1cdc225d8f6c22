// The command lines of `cluster`.
#include "cli/cluster/commands.h"
#include "cli/command_line.h"
#include "cli/flags.h"

namespace airlock::cli {

void add_cluster_commands(CommandLine& line) {
  auto& init = line.keep<InitOptions>();
  auto& flags = line.keep<ClusterFlags>();
  auto& name = line.keep<std::string>();
  auto& json = line.keep<bool>();
  // One for each command, since the parser applies a variable to every command's option.
  auto& migration = line.keep<ClusterFlags>();
  const auto add_database = [](CLI::App& app, std::string& database) {
    app.add_option("--database", database, "postgres://user@host/name")
        ->envname("AIRLOCK_DATABASE")
        ->type_name("URL")
        ->required();
  };
  CLI::App& cluster = line.add_group("cluster", "Set up a cluster, and look after its nodes");

  CLI::App& make = line.add(cluster, "init", "Make the credentials of its replicas and of its nodes",
                            [&] { return init_cluster(init); });
  make.add_option("DIR", init.directory, "Where to put them")->required();
  make.add_option("--domain", init.domain, "What its replicas' own certificates are for")->type_name("NAME");
  make.add_option("--from", init.from,
                  "Carry on the keys of the server with this data directory, for an import")
      ->type_name("DIR");

  add_database(line.add(cluster, "migrate", "Bring its database up to this release, as a replica would",
                        [&] {
                          hide_passwords(line.words());
                          return migrate_cluster(migration);
                        }),
               migration.database);

  CLI::App& import =
      line.add_client(cluster, "import", "Copy a stopped server's data into a new cluster's stores",
                      [&](const Whereabouts& where) {
                        hide_passwords(line.words());
                        return import_into_cluster(where.data, flags);
                      });
  add_database(import, flags.database);
  import.add_option("--blobs", flags.blobs, "s3://bucket/prefix")
      ->envname("AIRLOCK_BLOBS")
      ->type_name("URL")
      ->required();
  import.add_option("--credentials", flags.credentials, "The folder `api` of `airlock cluster init --from`")
      ->type_name("DIR")
      ->required();

  add_json(line.add_client(cluster, "nodes", "List its nodes",
                           [&](const Whereabouts& server) { return list_nodes(server, AsJson{json}); }),
           json);
  line.add_client(cluster, "drain", "Move a node's sandboxes away, and give it no more",
                  [&](const Whereabouts& server) { return drain_node(server, name); })
      .add_option("NODE", name)
      ->required();
  line.add_client(cluster, "resume", "Give a drained node sandboxes again",
                  [&](const Whereabouts& server) { return resume_node(server, name); })
      .add_option("NODE", name)
      ->required();
}

}  // namespace airlock::cli
