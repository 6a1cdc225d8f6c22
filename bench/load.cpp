// Creates under load. The creates that are compared with a bare restore go to the server that has no pool.
#include "async/task_scope.h"
#include "bench/isolated_run.h"
#include "bench/parts.h"
#include "bench/timing.h"

namespace airlock::bench {
namespace {

// Repeats some work, with enough clients to keep every core busy.
struct SustainedLoad {
  Samples times;
  Duration spent{};

  Task<> run_for(Duration span, std::function<Task<>()> work) {
    const auto began = Clock::now();
    co_await async::for_each_index(load_clients(), load_clients(), [&](size_t /*client*/) -> Task<> {
      for (auto last = began; last < began + span; last = Clock::now()) {
        co_await work();
        times.add(Clock::now() - last);
      }
    });
    spent += Clock::now() - began;
  }

  [[nodiscard]] double rate() const {
    return static_cast<double>(times.count()) / std::chrono::duration<double>(spent).count();
  }
};

class LoadBench {
 public:
  LoadBench(const BenchOptions& options, const fs::path& scratch)
      : options_(options),
        scratch_(scratch),
        pooled_(start_bench_server(DataDir(scratch / "pooled"), options.vmm, options.pool_size)),
        unpooled_(start_bench_server(DataDir(scratch / "unpooled"), options.vmm, 0)) {}

  Task<> run() {
    const RemoteSandbox long_running = co_await create_long_running(unpooled_);
    const BareVmm bare(long_running.isolation, DataDir(scratch_ / "unpooled"), scratch_);
    const RemoteSandbox busy = co_await create_long_running(pooled_);
    for (unsigned round = 0; round < options_.rounds.value_or(5); ++round) {
      // A 99th percentile needs hundreds of samples.
      for (int again = 0; again < 3; ++again) co_await sample_refill(busy);
      co_await sample_fork(long_running);
    }
    co_await sample_burst();
    co_await sample_large_fork(long_running, bare);
    // The baseline is measured before and after, because the creates must run without a break.
    const Duration span = std::chrono::seconds(options_.seconds);
    const auto restore = [&]() -> Task<> { co_await bare.time_restore(); };
    co_await restores_.run_for(span / 10, restore);
    co_await creates_.run_for(span, [&]() -> Task<> {
      co_await unpooled_.kill((co_await time_create(unpooled_, {{"templateID", "base"}})).sandbox);
    });
    co_await restores_.run_for(span / 10, restore);
    print(bare.traits());
  }

 private:
  Task<> time_commands(const RemoteSandbox& busy, Samples& samples) {
    for (const auto end = Clock::now() + 1s; Clock::now() < end;) {
      const auto began = Clock::now();
      samples.add(co_await first_output(pooled_, busy) - began);
    }
  }

  Task<> sample_refill(const RemoteSandbox& busy) {
    co_await async::sleep(2s);
    co_await time_commands(busy, undisturbed_);
    std::vector<RemoteSandbox> taken;
    while (taken.size() < options_.pool_size)
      taken.push_back(co_await pooled_.create({{"templateID", "base"}}));
    co_await time_commands(busy, during_refill_);
    for (const RemoteSandbox& each : taken) co_await pooled_.kill(each);
    co_await async::sleep(1s);
  }

  Task<> remove_all(std::vector<RemoteSandbox> sandboxes) {
    co_await async::for_each_index(sandboxes.size(), load_clients(),
                                   [&](size_t index) { return unpooled_.kill(sandboxes[index]); });
  }

  Task<std::vector<RemoteSandbox>> fork(const RemoteSandbox& parent, size_t count) {
    const json::value forks =
        co_await unpooled_.request("POST", path_of(parent) + ":fork", {{"count", count}});
    std::vector<RemoteSandbox> children;
    for (const json::value& result : forks.at("results").as_array()) {
      if (!result.as_object().contains("sandbox"))
        throw Error(ErrorCode::internal, "a fork failed: " + serialize(result));
      children.push_back({.id = std::string(result.at("sandbox").at("e2b_id").as_string())});
    }
    co_return children;
  }

  Task<> sample_fork(const RemoteSandbox& parent) {
    constexpr size_t kChildren = 10;
    std::vector<RemoteSandbox> made;
    auto began = Clock::now();
    co_await async::for_each_index(kChildren, kChildren, [&](size_t /*index*/) -> Task<> {
      made.push_back(co_await unpooled_.create({{"templateID", "base"}}));
    });
    ten_creates_.add(Clock::now() - began);
    co_await remove_all(std::exchange(made, {}));

    began = Clock::now();
    made = co_await fork(parent, kChildren);
    forks_.add(Clock::now() - began);
    co_await remove_all(std::move(made));
  }

  // Both sides end when every guest has run the command, and keep their guests until then.
  Task<> sample_large_fork(const RemoteSandbox& parent, const BareVmm& bare) {
    auto began = Clock::now();
    // NOLINTNEXTLINE(misc-const-correctness): the check misses changes inside a coroutine lambda.
    std::vector<BareVmm::Running> vms;
    co_await async::for_each_index(options_.burst, load_clients(), [&](size_t /*index*/) -> Task<> {
      vms.push_back(co_await bare.start(timed_command()));
    });
    many_restores_.add(Clock::now() - began);
    for (const BareVmm::Running& vm : vms) co_await vm.end();

    began = Clock::now();
    // NOLINTNEXTLINE(misc-const-correctness): the check misses changes inside a coroutine lambda.
    std::vector<RemoteSandbox> children = co_await fork(parent, options_.burst);
    co_await async::for_each_index(children.size(), load_clients(), [&](size_t index) -> Task<> {
      const json::value details = co_await unpooled_.request("GET", "/sandboxes/" + children[index].id);
      children[index].access_token = details.at("envdAccessToken").as_string();
      co_await first_output(unpooled_, children[index]);
    });
    large_fork_.add(Clock::now() - began);
    co_await remove_all(std::move(children));
  }

  Task<> sample_burst() {
    std::vector<RemoteSandbox> made;
    size_t answered = 0;
    co_await async::for_each_index(options_.burst, options_.burst, [&](size_t place) -> Task<> {
      // The creates start just far enough apart to have a known order.
      co_await async::sleep(static_cast<int>(place) * 2ms);
      const auto began = Clock::now();
      std::optional<RemoteSandbox> sandbox;
      const auto error = co_await async::attempt(
          async::store_result(unpooled_.create({{"templateID", "base"}, {"timeout", 86400}}), sandbox));
      if (answered > place) most_places_lost_ = std::max(most_places_lost_, answered - place);
      ++answered;
      if (error) spdlog::warn("a create of the burst failed: {}", error->what());
      if (!sandbox) co_return;
      burst_.add(Clock::now() - began);
      made.push_back(*sandbox);
    });
    co_await remove_all(std::move(made));
  }

  void print(const vmm::Traits& traits) const {
    fmt::print("{}\n{} clients for {} s; pool of {}\n", describe_host(traits), load_clients(),
               options_.seconds, options_.pool_size);
    print_samples({{"sustained create, echo, delete", creates_.times},
                   {"sustained bare restore, echo, kill", restores_.times},
                   {"create in a burst", burst_},
                   {"fork into 10", forks_},
                   {"10 creates that miss the pool", ten_creates_},
                   {"a large fork, then echo in each", large_fork_},
                   {"as many bare restores, then echo", many_restores_},
                   {"command while the pool refills", during_refill_},
                   {"command otherwise", undisturbed_}});
    fmt::print("{:.2f} creates and {:.2f} bare restores a second.\n", creates_.rate(), restores_.rate());
    fmt::print("Of the burst's {} creates, {} failed, and none fell back by more than {} places.\n\n",
               options_.burst, options_.burst - burst_.count(), most_places_lost_);
    print_ratio("creates / bare restores, a second", creates_.rate() / restores_.rate(), 0.85,
                TargetDirection::at_least);
    print_ratio("fork into 10 / 10 creates", ratio_of_medians(forks_, ten_creates_), 1.2);
    print_ratio(fmt::format("fork into {0} / {0} bare restores", options_.burst),
                ratio_of_medians(large_fork_, many_restores_), 0.8);
    print_ratio("p99 while the pool refills / otherwise",
                during_refill_.percentile(99) / undisturbed_.percentile(99), 1.2);
  }

  const BenchOptions& options_;
  fs::path scratch_;
  E2bClient pooled_;
  E2bClient unpooled_;
  SustainedLoad creates_;
  SustainedLoad restores_;
  Samples burst_;
  size_t most_places_lost_ = 0;
  Samples forks_;
  Samples ten_creates_;
  Samples large_fork_;
  Samples many_restores_;
  Samples during_refill_;
  Samples undisturbed_;
};

}  // namespace

void bench_load(const BenchOptions& options) {
  fmt::print(stderr, "airlock: starting two servers, then loading them for over {} s\n",
             options.seconds * 6 / 5);
  run_isolated({"pooled", "unpooled"}, [&](const fs::path& scratch) {
    LoadBench bench(options, scratch);
    async::run(bench.run());
  });
}

}  // namespace airlock::bench
