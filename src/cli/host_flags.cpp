// The command lines of what acts on this host: `serve`, `node`, `env`, `down`, `rekey`, `doctor` and `bench`.
#include "cli/command_line.h"
#include "cli/config.h"
#include "cli/flags.h"

namespace airlock::cli {
namespace {

void describe_bench(CLI::App& app, BenchOptions& options) {
  add_vmm(app, options.vmm);
  app.add_option("--only", options.only, "One part of it")
      ->check(CLI::IsMember({"start", "load", "density", "neighbours", "streams", "gateway", "storage",
                             "templates", "cluster"}));
  app.add_option("--interpreter", options.interpreter, "An export of code-interpreter-v1, to measure too")
      ->check(CLI::ExistingFile);
  app.add_option("--python", options.python, "A Python that has the package e2b, to measure that SDK too")
      ->type_name("PROGRAM");
  app.add_option("--nginx", options.nginx, "The gateway's baseline, in place of the one on PATH")
      ->check(CLI::ExistingFile);
  app.add_option("--seconds", options.seconds, "How long the sustained creates go on")
      ->check(CLI::Range(1, 3600));
  app.add_option("--alive", options.alive, "How many idle sandboxes are alive at once")
      ->check(CLI::Range(2, 10000));
  app.add_option("--suspended", options.suspended, "How many are suspended");
  app.add_option("--database", options.database,
                 "For the part cluster: an empty PostgreSQL database, which it fills")
      ->type_name("URL");
  app.add_option("--nodes", options.nodes, "How many nodes it simulates")->check(CLI::Range(1, 10000));
  app.add_option("--records", options.records, "How many sandboxes the database comes to hold")
      ->check(CLI::Range(100, 100000000));
  app.add_option("--burst", options.burst, "How many creates come at once")->check(CLI::Range(2, 1000));
  app.add_option("--rounds", options.rounds,
                 "Samples of each row: 50 for start, 5 for load and streams, 30 for density and neighbours, "
                 "15 for storage, "
                 "20 for gateway and templates")
      ->check(CLI::Range(1, 10000))
      ->default_str("");
  app.add_option("--pool", options.pool_size, "The pool's size")->check(CLI::Range(1, 100));
  app.add_option("--rate", options.rate, "Rounds a second, each with one sample of every row of start")
      ->check(CLI::Range(0.001, 100.0));
}

void add_service(CommandLine& line, Role role, const char* name, const char* help) {
  auto& config = line.keep<std::string>();
  // Only for the help and the first check of the flags.
  auto& options = line.keep<ServeOptions>();
  options.role = role;
  CLI::App& command =
      line.add_client(line.root(), name, help, [&line, &config, role](const Whereabouts& where) {
        const Arguments flags(line.words().begin() + 2, line.words().end());
        hide_passwords(line.words());
        return serve(where.data, settle_options(where.data, config, flags, role));
      });
  command.add_option("--config", config, "Settings in TOML, in place of airlock.toml in the data directory")
      ->envname("AIRLOCK_CONFIG")
      ->type_name("FILE");
  command.footer(
      "A flag such as --max-flows is also the variable AIRLOCK_MAX_FLOWS and the key max_flows, in that "
      "order.");
  describe(command, options);
}

}  // namespace

void add_host_commands(CommandLine& line) {
  auto& trust = line.keep<bool>();
  auto& only_kvm = line.keep<bool>();
  auto& bench_options = line.keep<BenchOptions>();
  add_service(line, Role::server, "serve", "Run the server in the foreground");
  add_service(line, Role::node, "node", "Run a cluster's sandboxes on this host");
  line.add(line.root(), "prepare", "Make the base template now, if it is missing, and print where it is",
           prepare);
  line.add_client(line.root(), "env",
                  "Print the variables that point the E2B SDKs and this CLI at the server",
                  [&](const Whereabouts& where) { return env(where.data, Trust{trust}); })
      .add_flag("--trust", trust,
                "Also have Node.js, Python and curl trust the server's own CA, for https://");
  line.add_client(line.root(), "down", "Suspend every sandbox, and stop the server",
                  [](const Whereabouts& where) { return down(where.data); });
  line.add_client(line.root(), "rekey", "Encrypt a stopped server's secrets with a new storage key",
                  [](const Whereabouts& where) { return rekey(where.data); });
  line.add_client(line.root(), "doctor", "Say what this host can do, and how to mend what it cannot",
                  [&](const Whereabouts& where) { return only_kvm ? doctor_kvm() : doctor(where.data); })
      .add_flag("--kvm", only_kvm, "Print nothing, and succeed only if the host has hardware virtualization");
  describe_bench(line.add(line.root(), "bench", "Measure how fast sandboxes start, suspend and wake",
                          [&] { return bench(bench_options); }),
                 bench_options);
}

}  // namespace airlock::cli
