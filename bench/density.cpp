// The cost of idle sandboxes, and the effect of many sandboxes on the speed of requests.
#include <unistd.h>

#include "async/task_scope.h"
#include "base/files.h"
#include "base/guest_network.h"
#include "bench/isolated_run.h"
#include "bench/origin.h"
#include "bench/parts.h"
#include "bench/subprocess.h"
#include "bench/timing.h"

namespace airlock::bench {
namespace {

// The total for all processes in the PID namespace, except this one.
struct ResourceUsage {
  // Shared pages count once, and so do page tables.
  double mib = 0;
  Duration cpu{};

  static ResourceUsage now() {
    ResourceUsage sum;
    for (const auto& entry : fs::directory_iterator("/proc")) {
      const auto pid = parse_number<pid_t>(entry.path().filename().native());
      if (!pid || *pid == ::getpid()) continue;
      sum.mib +=
          (kib_in(entry.path() / "smaps_rollup", "Pss") + kib_in(entry.path() / "status", "VmPTE")) / 1024;
      clockid_t clock{};
      timespec used{};
      if (::clock_getcpuclockid(*pid, &clock) == 0 && ::clock_gettime(clock, &used) == 0)
        sum.cpu += std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
    }
    return sum;
  }
};

// The cost of each of the `count` VMs that were added after `before` was measured.
struct IdleCost {
  double mib = 0;
  double percent_of_core = 0;

  static Task<IdleCost> measure(ResourceUsage before, size_t count) {
    // Waits for the guests to return their freed memory, which takes a few seconds.
    co_await async::sleep(5s);
    const ResourceUsage start = ResourceUsage::now();
    const auto began = Clock::now();
    co_await async::sleep(10s);
    const ResourceUsage after = ResourceUsage::now();
    const double share = std::chrono::duration<double>(after.cpu - start.cpu) / (Clock::now() - began);
    co_return IdleCost{(after.mib - before.mib) / static_cast<double>(count),
                       100 * share / static_cast<double>(count)};
  }
};

struct RequestTimes {
  Samples create;
  Samples exec;
  Samples list;
};

class DensityBench {
 public:
  DensityBench(const BenchOptions& options, fs::path scratch)
      : options_(options),
        scratch_(std::move(scratch)),
        origin_(scratch_),
        https_(serve_https(Origin::kAddress)),
        client_(start_bench_server(DataDir(scratch_ / "data"), options.vmm, 0, origin_.server_flags())) {
    start_bench_server(DataDir(scratch_ / "pooled"), options.vmm, options.pool_size);
  }

  Task<> run() {
    pooled_cost_ = co_await measure_pool();
    long_running_ = co_await create_long_running(client_);
    const BareVmm bare(long_running_.isolation, DataDir(scratch_ / "data"), scratch_);
    const IdleCost bare_cost = co_await measure_bare(bare);
    unused_cost_ = co_await measure_unused();

    const ResourceUsage before = ResourceUsage::now();
    co_await add_alive(options_.alive / 10);
    co_await sample(few_);
    co_await add_alive(options_.alive - alive_.size());
    const IdleCost cost = co_await IdleCost::measure(before, alive_.size());
    co_await sample(many_);

    for (; alive_.size() > options_.alive / 10; alive_.pop_back()) co_await client_.kill(alive_.back());
    co_await async::for_each_index(options_.suspended, load_clients(), [this](size_t /*index*/) -> Task<> {
      const RemoteSandbox sandbox = co_await client_.create({{"templateID", "base"}});
      co_await client_.request("POST", "/sandboxes/" + sandbox.id + "/pause");
    });
    co_await sample(beside_suspended_);
    print(bare.traits(), cost, bare_cost);
  }

 private:
  // Waits until the pool is full, and then measures it. The result includes the servers' own CPU time.
  [[nodiscard]] Task<IdleCost> measure_pool() const {
    for (Duration last{}, used = ResourceUsage::now().cpu; used - last > 50ms;
         used = ResourceUsage::now().cpu) {
      last = used;
      co_await async::sleep(1s);
    }
    co_return co_await IdleCost::measure({}, options_.pool_size);
  }

  // Starts an HTTPS server in the caller's network namespace.
  [[nodiscard]] std::unique_ptr<Subprocess> serve_https(const char* address) const {
    auto origin = std::make_unique<Subprocess>(Arguments{"openssl", "s_server", "-www", "-accept",
                                                         fmt::format("{}:443", address), "-key", origin_.key,
                                                         "-cert", origin_.certificate});
    while (origin->read_line() != "ACCEPT") {
    }
    return origin;
  }

  // Skips certificate verification, because a bare guest has no CA for it.
  static std::string request_to(const char* address) {
    return fmt::format("curl -fsSk -o /dev/null https://{}/ && echo done", address);
  }

  Task<IdleCost> measure_bare(const BareVmm& bare) {
    const ResourceUsage before = ResourceUsage::now();
    std::vector<BareVmm::Running> vms;
    co_await async::for_each_index(options_.alive, load_clients(), [&](size_t /*index*/) -> Task<> {
      std::unique_ptr<Subprocess> origin;
      vms.push_back(co_await bare.start({"/bin/bash", "-c", request_to(kHostEnd.address)},
                                        [&] { origin = serve_https(kHostEnd.address); }));
    });
    const IdleCost cost = co_await IdleCost::measure(before, vms.size());
    for (const BareVmm::Running& vm : vms) co_await vm.end();
    co_return cost;
  }

  Task<RemoteSandbox> create_and_run(std::string script) {
    const json::object rule = {{"host", Origin::kAddress}, {"ports", json::array{443}}, {"mode", "inspect"}};
    json::array rules;
    rules.emplace_back(rule);
    const RemoteSandbox sandbox = co_await client_.create(
        {{"templateID", "base"}, {"timeout", 86400}, {"policy", json::object{{"allow", rules}}}});
    co_await run_in_guest(client_, sandbox, std::move(script));
    co_return sandbox;
  }

  // Each of these sandboxes runs only a shell, whose one connection starts the gateway.
  Task<IdleCost> measure_unused() {
    const ResourceUsage before = ResourceUsage::now();
    std::vector<RemoteSandbox> sandboxes;
    const size_t count = std::min(options_.sandboxes, options_.alive);
    co_await async::for_each_index(count, load_clients(), [&](size_t /*index*/) -> Task<> {
      sandboxes.push_back(co_await create_and_run(fmt::format(": </dev/tcp/{}/443", Origin::kAddress)));
    });
    const IdleCost cost = co_await IdleCost::measure(before, count);
    for (const RemoteSandbox& sandbox : sandboxes) co_await client_.kill(sandbox);
    co_return cost;
  }

  Task<> add_alive(size_t count) {
    co_await async::for_each_index(count, load_clients(), [&](size_t /*index*/) -> Task<> {
      alive_.push_back(co_await create_and_run(request_to(Origin::kAddress)));
    });
  }

  Task<> sample(RequestTimes& samples) {
    co_await async::sleep(3s);
    for (unsigned round = 0; round < options_.rounds.value_or(30); ++round) {
      const auto [sandbox, times] = co_await time_create(client_, {{"templateID", "base"}});
      samples.create.add(times.created);
      co_await client_.kill(sandbox);
      co_await async::sleep(50ms);
      auto began = Clock::now();
      samples.exec.add(co_await first_output(client_, long_running_) - began);
      began = Clock::now();
      co_await client_.request("GET", "/v1/sandboxes?state=running&limit=10");
      samples.list.add(Clock::now() - began);
    }
  }

  void print(const vmm::Traits& traits, const IdleCost& cost, const IdleCost& bare) const {
    fmt::print("{}\n{} alive, against {}; then {} suspended\n\n", describe_host(traits), options_.alive,
               options_.alive / 10, options_.suspended);
    fmt::print("{:<36}{:>10}{:>15}\n", "each, when idle", "MiB", "% of a core");
    fmt::print("{:<36}{:>10.1f}{:>15.2f}\n", "sandbox", cost.mib, cost.percent_of_core);
    fmt::print("{:<36}{:>10.1f}{:>15.2f}\n", "bare VMM", bare.mib, bare.percent_of_core);
    fmt::print("{:<36}{:>10.1f}{:>15.2f}\n", "sandbox that has only run a shell", unused_cost_.mib,
               unused_cost_.percent_of_core);
    fmt::print("{:<36}{:>10}{:>15.2f}\n", "pooled VM", "-", pooled_cost_.percent_of_core);
    print_samples({{"create, few alive", few_.create},
                   {"create, many alive", many_.create},
                   {"create, many suspended", beside_suspended_.create},
                   {"exec, few alive", few_.exec},
                   {"exec, many alive", many_.exec},
                   {"exec, many suspended", beside_suspended_.exec},
                   {"list, few alive", few_.list},
                   {"list, many alive", many_.list},
                   {"list, many suspended", beside_suspended_.list}});
    // QEMU's translated code alone is more than this target.
    if (traits.program == launcher::FIRECRACKER)
      print_ratio("MiB of an idle sandbox with its gateway", unused_cost_.mib, 10);
    print_ratio("MiB more than the bare VMM", cost.mib - bare.mib, 2);
    for (const auto& [name, row] : {std::pair{"create", &RequestTimes::create},
                                    {"exec", &RequestTimes::exec},
                                    {"list", &RequestTimes::list}}) {
      print_ratio(fmt::format("{}, many alive / few", name), ratio_of_medians(many_.*row, few_.*row), 1.2);
      print_ratio(fmt::format("{}, many suspended / none", name),
                  ratio_of_medians(beside_suspended_.*row, few_.*row), 1.2);
    }
  }

  const BenchOptions& options_;
  fs::path scratch_;
  Origin origin_;
  std::unique_ptr<Subprocess> https_;
  E2bClient client_;
  RemoteSandbox long_running_;
  std::vector<RemoteSandbox> alive_;
  IdleCost pooled_cost_;
  IdleCost unused_cost_;
  RequestTimes few_;
  RequestTimes many_;
  RequestTimes beside_suspended_;
};

}  // namespace

void bench_density(const BenchOptions& options) {
  fmt::print(stderr, "airlock: starting {0} bare VMs, then {0} sandboxes, then suspending {1}\n",
             options.alive, options.suspended);
  run_isolated({"data", "pooled"}, [&](const fs::path& scratch) {
    DensityBench bench(options, scratch);
    async::run(bench.run());
  });
}

}  // namespace airlock::bench
