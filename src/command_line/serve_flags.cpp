// The flags of `serve` and of `node`.
#include "command_line/flags.h"
#include "net/http/url.h"

namespace airlock {
namespace {

void add_listener_flags(CLI::App& app, ListenerFlags& flags) {
  app.option_defaults()->group("Names and TLS");
  app.add_option("--domain", flags.domain, "The domain of sandboxes' URLs, which have the form PORT-ID.NAME")
      ->type_name("NAME");
  app.add_option("--secret-sources", flags.secret_sources,
                 "A file that says which secrets each tenant may read from Vault, AWS or files")
      ->type_name("FILE");
  app.add_option("--issuer-url", flags.issuer_url,
                 "The URL at which clouds reach this server, to verify identity tokens. By default, "
                 "https://api.DOMAIN:PORT")
      ->type_name("URL");
  app.add_option("--tls-cert", flags.certificate,
                 "A PEM certificate with its chain, to use instead of certificates from the server's own CA")
      ->type_name("FILE");
  app.add_option("--tls-key", flags.key, "The PEM private key for --tls-cert")->type_name("FILE");
  app.add_flag("--allow-plain-http", flags.allow_plain_http,
               "Accept plain HTTP from other hosts, as a server behind a TLS proxy must");
  // If the flag were bound to the optional directly, CLI11 would set it even when the flag is absent.
  app.add_flag_function(
      "--require-tls", [&flags](std::int64_t count) { flags.require_tls = count > 0; },
      "Refuse plain HTTP from other hosts. This is the default, and it overrides --allow-plain-http");

  RequestLimits& requests = flags.requests;
  app.option_defaults()->group("Requests");
  app.add_option("--max-connections", requests.max_connections,
                 "The most client connections in total. One address or tenant may use half of them")
      ->check(CLI::Range(2, 100'000'000));
  app.add_option("--max-request-rate", requests.max_request_rate,
                 "The most requests per second from one tenant")
      ->check(CLI::Range(1, 100'000'000));
  add_size_flag(app, "--max-replies-size", requests.max_replies_mib,
                "The most storage for the responses that are kept for one tenant's idempotency keys")
      ->default_str("1G");
  add_size_flag(app, "--max-session-memory", requests.max_session_memory_mib,
                "The most memory for the buffered output of all command sessions")
      ->default_str("1G");
  app.add_flag("--no-host-ports", requests.no_host_ports,
               "Refuse --host-port and ssh -R, by which a sandbox reaches a port of a client's machine");
  add_repeatable_flag(
      app, "--ignore-e2b-field", "PATH", requests.ignored_e2b_fields,
      "Ignore this unknown request field, which a newer E2B SDK sends, instead of refusing the request");
}

void add_egress_flags(CLI::App& app, EgressFlags& flags) {
  app.option_defaults()->group("Egress");
  add_repeatable_flag(app, "--dns", "ADDR", flags.dns, "A DNS server to use instead of the host's");
  add_repeatable_flag(
      app, "--upstream-ca", "FILE", flags.upstream_ca,
      "PEM certificates of CAs to trust for outbound connections, in addition to the system's");
  add_repeatable_flag(app, "--allow-private", "CIDR", flags.allow_private,
                      "A private or local address range that a sandbox's policy may allow");
  app.add_option(
         "--upstream-proxy", flags.upstream_proxy,
         "A proxy for outbound connections: an http:// or socks5:// URL, optionally with user:password@")
      ->type_name("URL");
  add_repeatable_flag(app, "--no-proxy", "HOSTS", flags.no_proxy,
                      "Host names and address ranges to connect to directly, without the proxy");
  app.add_flag("--resolve-before-proxy", flags.resolve_before_proxy,
               "Resolve and check each name here, and give the proxy the address instead of the name");
  app.add_option(
         "--ceiling", flags.ceiling,
         "A server-wide egress policy. Traffic must be allowed by both this and the sandbox's own policy")
      ->type_name("FILE");
  app.add_option("--presets", flags.presets, "A file of named rule lists, for use as --allow @NAME")
      ->type_name("FILE");
  add_repeatable_flag(app, "--mirror", "CLIENT=URL", flags.mirrors,
                      "A package mirror for every sandbox. CLIENT is pip, npm, apt or apt-security");
  app.add_option("--max-flows", flags.max_flows,
                 "The most outbound connections and streams that one sandbox may have open")
      ->check(CLI::Range(1, 10000));
  app.add_option("--max-dns-rate", flags.max_dns_rate, "The most DNS queries per second from one sandbox")
      ->check(CLI::Range(1, 100000));
  add_size_flag(app, "--max-bandwidth", flags.max_bandwidth_mib,
                "The most network bytes per second for one sandbox, in both directions together")
      ->default_str("256M");
}

void add_build_flags(CLI::App& app, BuildOptions& options) {
  app.option_defaults()->group("Templates");
  app.add_option("--builders", options.builders, "The most builds that run at once. Further builds wait")
      ->check(CLI::Range(1, 1000));
  add_size_flag(app, "--cache-budget", options.cache_budget_mib,
                "The most disk space for cached layers, build steps and memory snapshots")
      ->default_str("20G");
  const auto add_mirror = [&options](const std::string& text) {
    const auto [registry, url] = split_once(text, '=');
    try {
      options.mirrors[lower_case(registry)] = http::parse_url(url).buffer();
    } catch (const Error&) {
      throw CLI::ValidationError("--registry-mirror", "write it like docker.io=https://mirror.example.com");
    }
  };
  app.add_option_function<std::string>("--registry-mirror", add_mirror,
                                       "Pull the images of the registry HOST from the mirror at URL")
      ->trigger_on_parse()
      ->type_name("HOST=URL");
}

void add_logging_flags(CLI::App& app, LoggingFlags& flags, Role role) {
  app.option_defaults()->group("Logs and audit");
  app.add_option("--log-format", flags.log_format, "The log's format. With json, each request is also logged")
      ->check(CLI::IsMember({"text", "json"}));
  app.add_option("--log-level", flags.log_level, "The least severe level to log")
      ->check(CLI::IsMember({"debug", "info", "warning", "error"}));
  if (role == Role::node) return;
  app.add_option("--audit-days", flags.audit.days,
                 "How many days to keep audit records, or 0 to keep them forever. The value is stored, and "
                 "is 90 until it is first set")
      ->check(CLI::Range(0, 36500));
  add_size_flag(app, "--max-audit-size", flags.audit.limit_mib,
                "The most audit log storage for one tenant. Above it, the tenant's new work is refused")
      ->default_str("10G");
  app.add_option("--audit-egress-limit", flags.audit.egress_limit,
                 "The most egress records per hour for one sandbox. Allowed and refused traffic are counted "
                 "separately")
      ->check(CLI::Range(0, 1000000000));
  app.add_option("--audit-syslog", flags.syslog,
                 "Also send audit records to syslog: /dev/log, udp://HOST:PORT or tcp://HOST:PORT")
      ->type_name("TARGET");
}

void add_cluster_flags(CLI::App& app, ClusterFlags& flags, Role role) {
  app.option_defaults()->group("Cluster");
  app.add_option("--credentials", flags.credentials,
                 role == Role::node ? "The `node` folder that `airlock cluster init` created"
                                    : "The `api` folder that `airlock cluster init` created")
      ->type_name("FILE");
  if (role == Role::node) {
    add_repeatable_flag(
        app, "--join", "HOST:PORT", flags.join,
        "The --cluster-listen address of any replica. The node discovers the other replicas through it");
    app.add_option("--name", flags.name, "The node's name. By default, the host name");
    app.add_option("--region", flags.region, "The node's region, which sandboxes can be pinned to");
    return;
  }
  app.add_option("--database", flags.database,
                 "Run as a replica of the cluster whose database is at this URL: postgres://user@host/name")
      ->type_name("URL");
  app.add_option("--blobs", flags.blobs,
                 "Where the cluster stores templates and snapshots: s3://bucket/prefix")
      ->type_name("URL");
  add_repeatable_flag(app, "--region-blobs", "REGION=URL", flags.region_blobs,
                      "Where to store the snapshots of sandboxes that are pinned to REGION");
  app.add_option("--cluster-listen", flags.listen,
                 "The address on which this replica listens for nodes and other replicas")
      ->type_name("ADDR:PORT");
  app.add_option("--advertise", flags.advertise,
                 "The address at which nodes and other replicas reach this replica, if it differs from "
                 "--cluster-listen")
      ->type_name("HOST:PORT");
  app.add_option("--lease", flags.lease_seconds,
                 "How long a node may keep running sandboxes after it loses contact with the cluster")
      ->check(CLI::Range(10, 86400))
      ->type_name("SECONDS");
}

}  // namespace

void check_flags_for_role(const CLI::App& app, const ServeOptions& options) {
  const auto given = [&](const char* flag) { return app.count(flag) > 0; };
  const auto require = [&](std::initializer_list<const char*> flags, bool wanted, const char* why) {
    for (const char* flag : flags) {
      if (given(flag) != wanted) throw Error(ErrorCode::invalid_argument, fmt::format("{}: {}", flag, why));
    }
  };
  if (options.role == Role::node) return require({"--join", "--credentials"}, true, "a node needs it");
  if (options.cluster.database.empty())
    return require(
        {"--blobs", "--credentials", "--region-blobs", "--cluster-listen", "--advertise", "--lease"}, false,
        "it is for a cluster's replica, which takes --database");
  require({"--blobs", "--credentials"}, true, "a replica needs it");
  require({"--vmm",
           "--allow-firecracker-without-seccomp",
           "--pool",
           "--pool-memory",
           "--spare-jails",
           "--overcommit",
           "--dns",
           "--upstream-ca",
           "--allow-private",
           "--upstream-proxy",
           "--no-proxy",
           "--resolve-before-proxy",
           "--ceiling",
           "--mirror",
           "--max-flows",
           "--max-dns-rate",
           "--max-bandwidth",
           "--max-disk-bandwidth",
           "--max-disk-iops",
           "--cache-budget",
           "--registry-mirror"},
          false, "a replica runs no sandbox itself; give it to `airlock node`");
}

void add_server_flags(CLI::App& app, ServeOptions& options) {
  const bool is_node = options.role == Role::node;
  if (is_node) options.listen = "127.0.0.1:7702";
  app.add_option("--listen", options.listen,
                 is_node ? "The address on which to serve /healthz and /readyz"
                         : "The address on which to serve the APIs and the dashboard")
      ->type_name("ADDR:PORT");
  add_vmm_flag(app, options.vmm);
  add_unfiltered_firecracker_flag(app, options.allow_firecracker_without_seccomp);
  app.add_option("--pool", options.node.pool_size, "The number of VMs to keep ready in the pool")
      ->check(CLI::Range(0, 1000));
  add_size_flag(
      app, "--pool-memory", options.node.pool_memory_mib,
      "The most guest memory by which pools may grow with demand. By default, a quarter of the total");
  app.add_option("--spare-jails", options.node.spare_jails,
                 "The number of idle Firecracker processes to keep ready, for starts that miss the pool")
      ->check(CLI::Range(0, 1000))
      ->default_str("2");
  if (!is_node) {
    app.add_option("--cpus", options.resources.cpus, "The default number of CPUs for a sandbox");
    add_size_flag(app, "--memory", options.resources.memory_mib, "The default memory for a sandbox")
        ->default_str("512M");
    add_size_flag(app, "--disk", options.resources.disk_mib, "The default size of a sandbox's sparse disk")
        ->default_str("10G");
  }
  app.add_option("--overcommit", options.node.overcommit,
                 "The most memory that all sandboxes together may be given, as a multiple of the host's RAM")
      ->check(CLI::Range(0.0, 100.0));
  app.add_option_function<unsigned>(
         "--capacity-wait",
         [&](unsigned seconds) { options.node.capacity_wait = std::chrono::seconds(seconds); },
         "How long a create waits for capacity when the host is full")
      ->type_name("SECONDS")
      ->default_str("10");
  add_size_flag(app, "--max-disk-bandwidth", options.disk_rate.mib,
                "The most disk bytes per second for one sandbox, reads and writes together")
      ->default_str("1G");
  app.add_option("--max-disk-iops", options.disk_rate.requests,
                 "The most disk reads and writes per second for one sandbox")
      ->check(CLI::Range(1, 100'000'000));
  if (!is_node) add_listener_flags(app, options.listener);
  add_egress_flags(app, options.egress);
  add_build_flags(app, options.builds);
  add_logging_flags(app, options.records, options.role);
  add_cluster_flags(app, options.cluster, options.role);
}

}  // namespace airlock
