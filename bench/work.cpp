// What real programs cost in time and in the host's memory. Bare VMMs and sandboxes run the same script, each
// starting with none of the files in the host's page cache.
#include <thread>

#include "async/task_scope.h"
#include "base/embedded.h"
#include "bench/host_memory.h"
#include "bench/isolated_run.h"
#include "bench/parts.h"
#include "bench/timing.h"

AIRLOCK_EMBEDDED(bench_work_script)

namespace airlock::bench {
namespace {

struct WorkCost {
  // From the start of the VM until the script has finished.
  Samples time;
  // The script alone, once more in the first guest, after that guest has been idle.
  Samples again;
  // For each guest.
  HostMemory memory;
};

class WorkBench {
 public:
  WorkBench(const BenchOptions& options, fs::path scratch)
      : count_(options.sandboxes),
        scratch_(std::move(scratch)),
        client_(start_bench_server(DataDir(scratch_ / "data"), options.vmm, 0)) {}

  Task<> run() {
    const RemoteSandbox first = co_await client_.create({{"templateID", "base"}});
    co_await client_.kill(first);
    const BareVmm bare(first.isolation, DataDir(scratch_ / "data"), scratch_);
    const std::string script(bench_work_script());

    // NOLINTBEGIN(misc-const-correctness): the check misses changes inside a coroutine lambda.
    std::vector<BareVmm::Running> vms;
    std::vector<RemoteSandbox> sandboxes;
    // NOLINTEND(misc-const-correctness)
    const Arguments command = {"/bin/bash", "-c", script};
    const WorkCost baseline =
        co_await measure([&]() -> Task<> { vms.push_back(co_await bare.start(command)); },
                         [&] { return vms.front().run(command); });
    for (const BareVmm::Running& vm : vms) co_await vm.end();

    const WorkCost own = co_await measure(
        [&]() -> Task<> {
          const RemoteSandbox sandbox = co_await client_.create({{"templateID", "base"}, {"timeout", 86400}});
          co_await run_in_guest(client_, sandbox, script);
          sandboxes.push_back(sandbox);
        },
        [&]() -> Task<> { co_await run_in_guest(client_, sandboxes.front(), script); });
    print(bare.traits(), own, baseline);
  }

 private:
  // `start_and_work` leaves its guest running.
  Task<WorkCost> measure(std::function<Task<>()> start_and_work, std::function<Task<>()> work_again) {
    evict_files_below(scratch_);
    const HostMemory before = HostMemory::measure(scratch_);
    WorkCost cost;
    co_await async::for_each_index(count_, std::thread::hardware_concurrency(),
                                   [&](size_t /*index*/) -> Task<> {
                                     const auto began = Clock::now();
                                     co_await start_and_work();
                                     cost.time.add(Clock::now() - began);
                                   });
    // A sandbox drops its cache after 10 to 15 s of idling, and the balloon takes a few seconds more.
    co_await async::sleep(25s);
    const HostMemory after = HostMemory::measure(scratch_);
    cost.memory = {(after.process_mib - before.process_mib) / count_,
                   (after.cache_mib - before.cache_mib) / count_};
    const auto began = Clock::now();
    co_await work_again();
    cost.again.add(Clock::now() - began);
    co_return cost;
  }

  void print(const vmm::Traits& traits, const WorkCost& own, const WorkCost& baseline) const {
    fmt::print("{}\n{} guests of each kind\n\n", describe_host(traits), count_);
    fmt::print("{:<36}{:>12}{:>12}{:>10}\n", "MiB for each, after the work", "processes", "page cache",
               "total");
    for (const auto& [name, memory] : {std::pair{"sandbox", own.memory}, {"bare VMM", baseline.memory}}) {
      fmt::print("{:<36}{:>12.1f}{:>12.1f}{:>10.1f}\n", name, memory.process_mib, memory.cache_mib,
                 memory.total_mib());
    }
    print_samples({{"start and work, sandbox", own.time},
                   {"start and work, bare VMM", baseline.time},
                   {"work again, sandbox", own.again},
                   {"work again, bare VMM", baseline.again}});
    print_ratio("memory after the work / bare VMM", own.memory.total_mib() / baseline.memory.total_mib(),
                0.6);
    print_ratio("time of the work / bare VMM", ratio_of_medians(own.time, baseline.time), 1.1);
  }

  unsigned count_;
  fs::path scratch_;
  E2bClient client_;
};

}  // namespace

void bench_work(const BenchOptions& options) {
  fmt::print(stderr, "airlock: running programs in {0} bare VMs, and then in {0} sandboxes\n",
             options.sandboxes);
  run_isolated({"data"}, [&](const fs::path& scratch) {
    WorkBench bench(options, scratch);
    async::run(bench.run());
  });
}

}  // namespace airlock::bench
