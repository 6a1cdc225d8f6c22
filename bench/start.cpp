// Rounds start at a fixed rate, and each takes one sample of every row, so that other load on the host
// affects all rows equally.
#include "bench/container.h"
#include "bench/filesystem.h"
#include "bench/isolated_run.h"
#include "bench/parts.h"
#include "bench/sdk.h"
#include "bench/timing.h"

namespace airlock::bench {
namespace {

struct ContainerRow {
  std::optional<ContainerRuntime> runtime;
  Samples first_output;
  Samples exit;

  void prepare(const char* name, const fs::path& scratch) {
    try {
      runtime.emplace(name, scratch);
    } catch (const Error& error) {
      print_not_measured(name, error.what());
    }
  }

  void sample() {
    if (!runtime) return;
    const ContainerTimes times = runtime->run();
    first_output.add(times.first_output);
    exit.add(times.exit);
  }
};

class StartBench {
 public:
  StartBench(const BenchOptions& options, unsigned rounds, const fs::path& scratch)
      : options_(options),
        rounds_(rounds),
        scratch_(scratch),
        pooled_(start_bench_server(DataDir(scratch / "pooled"), options.vmm, options.pool_size)),
        unpooled_(start_bench_server(DataDir(scratch / "unpooled"), options.vmm, 0)) {}

  Task<> run() {
    const RemoteSandbox long_running = co_await create_long_running(unpooled_);
    const BareVmm bare(long_running.isolation, DataDir(scratch_ / "unpooled"), scratch_);
    runc_.prepare("runc", scratch_);
    runsc_.prepare("runsc", scratch_);
    if (options_.python.empty()) {
      print_not_measured("THE SDK", "give --python a Python that has the package e2b");
    } else {
      sdk_.emplace(options_.python, DataDir(scratch_ / "pooled"));
    }

    // A pool refills in the time slot after its create, so that slot has no baseline that a target depends
    // on.
    slot_ = Clock::now() + 2s;
    for (unsigned round = 0; round < rounds_; ++round) {
      co_await next_slot();
      const auto began = Clock::now();
      long_running_.first_output.add(co_await first_output(unpooled_, long_running) - began);
      co_await next_slot();
      if (!co_await sample_create(pooled_)) ++pool_misses_;
      co_await next_slot();
      runsc_.sample();
      co_await next_slot();
      runc_.sample();
      co_await sample_sdk();
      co_await next_slot();
      co_await sample_create(unpooled_);
      co_await next_slot();
      bare_.add(co_await bare.time_restore());
    }
    packages_ = co_await first_create_with_packages(unpooled_, "base");
    co_await sample_new_sizes();
    fmt::print("{}\n{} rounds at {:g} a second; pool of {}, which missed {} times; {} samples began late\n\n",
               describe_host(bare.traits()), rounds_, options_.rate, options_.pool_size, pool_misses_, late_);
    print_times();
    print_ratios();
  }

 private:
  Task<> next_slot() {
    constexpr int kSlots = 8;
    slot_ += std::chrono::duration_cast<Duration>(std::chrono::duration<double>(1 / options_.rate / kSlots));
    if (Clock::now() > slot_) ++late_;
    co_await async::sleep(slot_ - Clock::now());
  }

  // Returns whether the sandbox came from a pool.
  Task<bool> sample_create(E2bClient& client) {
    const auto [sandbox, times] = co_await time_create(client, {{"templateID", "base"}});
    (sandbox.from_pool ? hits_ : misses_).add(times);
    co_await client.kill(sandbox);
    co_return sandbox.from_pool;
  }

  Task<> sample_new_sizes() {
    for (unsigned number = 1; number <= std::min(rounds_, 3U); ++number) {
      const auto [sandbox, times] =
          co_await time_create(unpooled_, {{"templateID", "base"}, {"memoryMB", 512 + 128 * number}});
      new_size_.add(times);
      co_await unpooled_.kill(sandbox);
    }
  }

  // The SDK does not show whether its sandbox came from the pool, so this reads the server's counter.
  Task<std::string> count_of_hits() {
    const std::string metrics = co_await pooled_.fetch({"GET", "/metrics"});
    for (const std::string_view line : split(metrics, '\n')) {
      if (line.starts_with(R"(airlock_creates_total{source="pool"})")) co_return std::string(line);
    }
    co_return "";
  }

  Task<> sample_sdk() {
    co_await next_slot();
    if (sdk_) sdk_long_running_.first_output.add(sdk_->run_in_long_running().first_output);
    const std::string hits_before = co_await count_of_hits();
    co_await next_slot();
    if (!sdk_) co_return;
    const StartTimes times = sdk_->create_and_run();
    if (co_await count_of_hits() == hits_before) {
      ++pool_misses_;
    } else {
      sdk_hits_.add(times);
    }
  }

  void print_times() const {
    fmt::print("{:<28}{:>5}{:>20}{:>22}\n{:<33}{:>10}{:>10}{:>12}{:>10}\n", "", "n", "create, ms",
               "to first output, ms", "", "p50", "p99", "p50", "p99");
    const auto line = [](const std::string& name, const StartSamples& row) {
      fmt::print("{:<28}{:>5}{:>10}{:>10}{:>12}{:>10}\n", name, row.first_output.count(),
                 row.reply.formatted(50), row.reply.formatted(99), row.first_output.formatted(50),
                 row.first_output.formatted(99));
    };
    line("pool hit", hits_);
    line("long-running sandbox", long_running_);
    line("pool hit, SDK", sdk_hits_);
    line("long-running sandbox, SDK", sdk_long_running_);
    line("pool miss", misses_);
    line("first of a new size", new_size_);
    line("bare VMM", bare_);
    line("runc run", {.first_output = runc_.first_output});
    line("runsc run", {.first_output = runsc_.first_output});
    fmt::print("\nTo their exits, p50: runc {} ms, runsc {} ms.{}\n\n", runc_.exit.formatted(50),
               runsc_.exit.formatted(50), sdk_ ? " The SDK is e2b " + sdk_->version() + ", for Python." : "");
  }

  void print_ratios() const {
    print_ratio("pool hit / runc", ratio_of_medians(hits_.first_output, runc_.first_output), 0.7);
    print_ratio("pool hit / long-running sandbox",
                ratio_of_medians(hits_.first_output, long_running_.first_output), 3);
    print_ratio("the same, through the SDK",
                ratio_of_medians(sdk_hits_.first_output, sdk_long_running_.first_output), 1.3);
    print_ratio("pool hit's create alone / runc", ratio_of_medians(hits_.reply, runc_.first_output), 0.15);
    print_ratio("that create's p99 / its p50", hits_.reply.percentile(99) / hits_.reply.percentile(50), 4);
    print_ratio("pool miss / bare VMM", ratio_of_medians(misses_.first_output, bare_.first_output), 1.1);
    print_ratio("first create of a new size / pool miss",
                ratio_of_medians(new_size_.first_output, misses_.first_output), 3);
    print_ratio("first create with @packages / later ones", packages_, 1.5);
  }

  const BenchOptions& options_;
  unsigned rounds_;
  fs::path scratch_;
  E2bClient pooled_;
  E2bClient unpooled_;
  std::optional<TimedSdk> sdk_;
  Clock::time_point slot_;
  StartSamples hits_;
  StartSamples misses_;
  StartSamples new_size_;
  StartSamples bare_;
  StartSamples long_running_;
  StartSamples sdk_hits_;
  StartSamples sdk_long_running_;
  ContainerRow runc_;
  ContainerRow runsc_;
  double packages_ = 0;
  unsigned pool_misses_ = 0;
  unsigned late_ = 0;
};

}  // namespace

void bench_start(const BenchOptions& options) {
  const unsigned rounds = options.rounds.value_or(50);
  fmt::print(stderr, "airlock: starting two servers, then measuring for {:.0f} s\n", rounds / options.rate);
  run_isolated({"pooled", "unpooled"}, [&](const fs::path& scratch) {
    StartBench bench(options, rounds, scratch);
    async::run(bench.run());
  });
}

}  // namespace airlock::bench
