// Shared by the benchmark's parts: starting a server, and timing a sandbox's start as a client sees it.
#pragma once

#include "bench/bare_vmm.h"
#include "bench/e2b_client.h"
#include "bench/samples.h"
#include "config/data_dir.h"

namespace airlock::bench {

// Returns once the server is ready. Its pool has a fixed size.
E2bClient start_bench_server(const DataDir& data, const std::string& vmm, unsigned pool_size,
                             Arguments flags = {});

// The number of clients that keeps every core busy.
size_t load_clients();

// The command that is timed, in the form that E2B's SDKs use.
Arguments timed_command();

// Runs timed_command(), and returns the time at which its first byte arrived.
Task<std::chrono::steady_clock::time_point> first_output(E2bClient& client, const RemoteSandbox& sandbox);

// The sandbox's path in the native API.
std::string path_of(const RemoteSandbox& sandbox);

// Creates a sandbox with a long timeout, and warms it up by running the command a few times.
Task<RemoteSandbox> create_long_running(E2bClient& client);
// Returns the script's output. Throws unless the script succeeds.
Task<std::string> run_in_guest(E2bClient& client, const RemoteSandbox& sandbox, std::string script);

// The VMM and the hardware, in two lines.
std::string describe_host(const vmm::Traits& traits);

// Reads a field of a file in /proc. Returns 0 if the process has ended.
double kib_in(const fs::path& file, std::string_view field);

struct TimedCreate {
  RemoteSandbox sandbox;
  StartTimes times;
};
Task<TimedCreate> time_create(E2bClient& client, json::object request);

// Compares the first create of a template whose policy names @packages with later ones, to first output.
Task<double> first_create_with_packages(E2bClient& client, std::string template_name);

struct StartSamples {
  Samples reply;
  Samples first_output;

  void add(const StartTimes& times) {
    reply.add(times.created);
    first_output.add(times.first_output);
  }
};

}  // namespace airlock::bench
