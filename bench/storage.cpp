// Each round takes one sample of every row on every filesystem, so that other load on the host affects them
// equally.
#include <list>
#include <thread>

#include "base/text.h"
#include "bench/isolated_run.h"
#include "bench/parts.h"
#include "bench/storage_report.h"

namespace airlock::bench {
namespace {

fs::path data_dir_on(const FilesystemKind& kind) { return fs::path(kind.type) / "data"; }

// One server, on a filesystem of its own.
class StorageBench {
 public:
  StorageBench(const FilesystemKind& kind, const fs::path& scratch, const BenchOptions& options)
      : kind_(kind),
        root_(scratch / kind.type),
        client_(start_bench_server(DataDir(scratch / data_dir_on(kind)), options.vmm, 0)) {
    samples_.more_dirty.dirty_mib = options.dirty_mib;
  }

  Task<> prepare() {
    // The first sandbox of a size has to boot.
    co_await client_.kill(co_await client_.create(of_size(samples_.more_memory.memory_mib)));
    const RemoteSandbox sandbox = co_await client_.create(of_size(kDefaultMemoryMib));
    isolation_ = sandbox.isolation;
    co_await first_output(client_, sandbox);
    for (unsigned taken = 0; taken < kSnapshotsTaken; ++taken) {
      co_await dirty_memory(sandbox, kSmallDirtyMib);
      const json::value reply = co_await client_.request("POST", "/sandboxes/" + sandbox.id + "/snapshots");
      snapshots_.emplace_back(reply.at("snapshotID").as_string());
    }
    co_await client_.kill(sandbox);
  }

  // Rows that are compared alternate in going first, because a sample can be slowed by the one before it.
  Task<> sample_round(unsigned round) {
    const bool swapped = round % 2 == 1;
    for (const bool more : {swapped, !swapped})
      co_await sample_cycle(more ? samples_.more_memory : samples_.baseline_cycle);
    co_await sample_cycle(samples_.more_dirty);
    for (const bool last : {swapped, !swapped}) {
      co_await sample_restore(last ? snapshots_.back() : snapshots_.front(),
                              last ? samples_.last_snapshot : samples_.first_snapshot);
    }
  }

  [[nodiscard]] const std::string& isolation() const { return isolation_; }
  void print() const { print_storage_report(kind_, samples_); }

 private:
  static json::object of_size(unsigned memory_mib) {
    return {{"templateID", "base"}, {"memoryMB", memory_mib}, {"timeout", 86400}};
  }

  Task<> run_script(const RemoteSandbox& sandbox, std::string script) {
    std::string printed;
    const auto keep = [&](int /*stream*/, std::string bytes) -> Task<> {
      printed += bytes;
      co_return;
    };
    if (co_await client_.run(sandbox, {"/bin/sh", "-ec", script}, {[](std::int64_t) {}, keep}) != 0)
      throw Error(ErrorCode::internal,
                  fmt::format("`{}` failed in a sandbox: {}", script, printable(printed)));
  }

  // Overwrites in place, so that each call changes the same amount and adds nothing.
  Task<> dirty_memory(const RemoteSandbox& sandbox, unsigned memory_mib) {
    constexpr const char* kFill = "dd if=/dev/urandom bs=1M iflag=fullblock status=none";
    return run_script(sandbox, fmt::format("{0} of=/dev/shm/dirty count={1} conv=notrunc; "
                                           "{0} of=/var/tmp/dirty count=1 conv=notrunc,fsync",
                                           kFill, memory_mib));
  }

  Task<> sample_cycle(SuspendCycle& cycle) {
    flush_and_trim(root_);
    const auto [sandbox, times] = co_await time_create(client_, of_size(cycle.memory_mib));
    cycle.create.add(times);
    co_await dirty_memory(sandbox, cycle.dirty_mib);

    auto began = Clock::now();
    co_await client_.request("POST", "/sandboxes/" + sandbox.id + "/pause");
    cycle.suspend.add(Clock::now() - began);

    began = Clock::now();
    co_await client_.request("POST", "/v2/sandboxes/" + sandbox.id + "/connect", {{"timeout", 86400}});
    const auto woken = Clock::now();
    cycle.wake.add({woken - began, co_await first_output(client_, sandbox) - began});
    co_await check_and_kill(sandbox);
  }

  Task<> sample_restore(const std::string& snapshot, StartSamples& row) {
    flush_and_trim(root_);
    const auto [sandbox, times] = co_await time_create(client_, {{"templateID", snapshot}});
    row.add(times);
    co_await check_and_kill(sandbox);
  }

  // A sample is valid only if the guest's memory was restored.
  Task<> check_and_kill(const RemoteSandbox& sandbox) {
    co_await run_script(sandbox, "test -s /dev/shm/dirty");
    co_await client_.kill(sandbox);
  }

  const FilesystemKind& kind_;
  fs::path root_;
  E2bClient client_;
  std::string isolation_;
  std::vector<std::string> snapshots_;
  StorageSamples samples_;
};

Task<> sample_all(std::list<StorageBench>& benches, unsigned rounds) {
  for (StorageBench& bench : benches) co_await bench.prepare();
  for (unsigned round = 0; round < rounds; ++round) {
    for (StorageBench& bench : benches) co_await bench.sample_round(round);
  }
}

}  // namespace

void bench_storage(const BenchOptions& options) {
  const unsigned rounds = options.rounds.value_or(15);
  fmt::print(stderr, "airlock: making filesystems and snapshots, then measuring {} rounds\n", rounds);
  std::vector<fs::path> data_dirs;
  std::ranges::transform(filesystem_kinds(), std::back_inserter(data_dirs), data_dir_on);
  run_isolated(data_dirs, [&](const fs::path& scratch) {
    std::list<StorageBench> benches;
    for (const FilesystemKind& kind : filesystem_kinds()) {
      if (try_to_mount(kind, scratch / kind.type, "STORAGE")) benches.emplace_back(kind, scratch, options);
    }
    if (benches.empty()) return;
    async::run(sample_all(benches, rounds));
    fmt::print("Storage under {}; {} cores; {} rounds; each filesystem new, on a loop device\n",
               benches.front().isolation(), std::thread::hardware_concurrency(), rounds);
    for (const StorageBench& bench : benches) bench.print();
  });
}

}  // namespace airlock::bench
