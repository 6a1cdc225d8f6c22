// One sandbox does the same work on a volume and on its own disk. Others are created with that volume.
#include "client/volumes.h"

#include "bench/isolated_run.h"
#include "bench/parts.h"
#include "bench/timing.h"

namespace airlock::bench {
namespace {

constexpr const char* kMakeRepository = R"(git init -q source && cd source
for folder in {1..4}; do
  mkdir $folder && head -c 50K /dev/urandom | (cd $folder && split -b 1K)
done
git add . && git -c user.name=bench -c user.email=bench@example.test commit -qm files && git gc -q)";

struct VolumeJob {
  const char* script;
  Samples on_volume;
  Samples on_own_disk;
};

class VolumesBench {
 public:
  VolumesBench(const BenchOptions& options, const fs::path& scratch)
      : options_(options),
        scratch_(scratch),
        pooled_(start_bench_server(DataDir(scratch / "pooled"), options.vmm, 1)),
        unpooled_(start_bench_server(DataDir(scratch / "unpooled"), options.vmm, 0)) {}

  Task<> run() {
    co_await client::create_volume(pooled_, "data", std::nullopt);
    sandbox_ = co_await pooled_.create(with_volume());
    co_await run_in_guest(pooled_, sandbox_, kMakeRepository);
    // The first round is a warm-up: the emulator translates the guests' code, and they touch their memory.
    for (unsigned round = 0; round <= options_.rounds.value_or(5); ++round) {
      if (round == 1) rows_ = {};
      co_await time_jobs("/data", &VolumeJob::on_volume);
      co_await time_jobs("/code", &VolumeJob::on_own_disk);
      co_await time_one_create(pooled_, with_volume(), rows_.with_volume);
      co_await time_one_create(unpooled_, {{"templateID", "base"}}, rows_.pool_miss);
    }
    report();
  }

 private:
  static json::object with_volume() {
    return json::
        parse(R"({"templateID": "base", "timeout": 86400, "volumeMounts": [{"name": "data", "path": "/data"}]})")
            .as_object();
  }

  Task<> time_jobs(std::string directory, Samples VolumeJob::* row) {
    for (VolumeJob* job : {&rows_.write, &rows_.read, &rows_.clone}) {
      co_await run_in_guest(pooled_, sandbox_, "sync && echo 1 | sudo tee /proc/sys/vm/drop_caches");
      const auto began = Clock::now();
      co_await run_in_guest(pooled_, sandbox_, fmt::format("cd {} && {}", directory, job->script));
      (job->*row).add(Clock::now() - began);
    }
    co_await run_in_guest(pooled_, sandbox_, fmt::format("cd {} && rm -r large clone && sync", directory));
  }

  static Task<> time_one_create(E2bClient& client, json::object request, Samples& samples) {
    // Lets the last step's background work end, such as the refill of the pool.
    co_await async::sleep(2s);
    const auto [sandbox, times] = co_await time_create(client, std::move(request));
    samples.add(times.first_output);
    co_await client.kill(sandbox);
  }

  void report() const {
    const BareVmm bare(sandbox_.isolation, DataDir(scratch_ / "unpooled"), scratch_);
    fmt::print("{}\n128 MiB in one file, and a repository of 200 files\n", describe_host(bare.traits()));
    print_samples({{"write, volume", rows_.write.on_volume},
                   {"write, own disk", rows_.write.on_own_disk},
                   {"read, volume", rows_.read.on_volume},
                   {"read, own disk", rows_.read.on_own_disk},
                   {"git clone, volume", rows_.clone.on_volume},
                   {"git clone, own disk", rows_.clone.on_own_disk},
                   {"pool hit with a volume", rows_.with_volume},
                   {"pool miss without one", rows_.pool_miss}});
    print_ratio("large write / own disk, in speed",
                ratio_of_medians(rows_.write.on_own_disk, rows_.write.on_volume), 0.5,
                TargetDirection::at_least);
    print_ratio("large read / own disk, in speed",
                ratio_of_medians(rows_.read.on_own_disk, rows_.read.on_volume), 0.5,
                TargetDirection::at_least);
    print_ratio("git clone / own disk, in time",
                ratio_of_medians(rows_.clone.on_volume, rows_.clone.on_own_disk), 3);
    print_ratio("create with a volume / pool miss", ratio_of_medians(rows_.with_volume, rows_.pool_miss), 1);
  }

  struct Rows {
    VolumeJob write{"dd if=/dev/zero of=large bs=1M count=128 conv=fsync status=none"};
    VolumeJob read{"dd if=large of=/dev/null bs=1M status=none"};
    VolumeJob clone{"git clone -q --no-local ~/source clone && sync -f clone"};
    Samples with_volume;
    Samples pool_miss;
  };

  const BenchOptions& options_;
  fs::path scratch_;
  E2bClient pooled_;
  E2bClient unpooled_;
  RemoteSandbox sandbox_;
  Rows rows_;
};

}  // namespace

void bench_volumes(const BenchOptions& options) {
  fmt::print(stderr, "airlock: starting two servers, then working on a volume and on a sandbox's own disk\n");
  run_isolated({"pooled", "unpooled"}, [&](const fs::path& scratch) {
    VolumesBench bench(options, scratch);
    async::run(bench.run());
  });
}

}  // namespace airlock::bench
