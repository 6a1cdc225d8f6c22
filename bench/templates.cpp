// Each round builds one more template on `base`, and then builds it again.
#include "client/templates.h"

#include <thread>

#include "base/files.h"
#include "bench/builds.h"
#include "bench/filesystem.h"
#include "bench/isolated_run.h"
#include "bench/parts.h"
#include "bench/timing.h"

namespace airlock::bench {
namespace {

constexpr unsigned kOwnMib = 32;
constexpr unsigned kLaterCells = 5;

class TemplateBench {
 public:
  TemplateBench(const fs::path& root, const std::string& vmm)
      : root_(root),
        empty_bytes_(used_bytes()),
        client_(start_bench_server(DataDir(root / "data"), vmm, 1)) {}

  Task<> measure_builds(unsigned rounds) {
    const double base = co_await stored("templates");
    const double before = used_bytes() - co_await stored("memory snapshots of templates");
    Samples first;
    Samples cached;
    for (unsigned round = 0; round < rounds; ++round) {
      for (Samples* row : {&first, &cached}) row->add(co_await time_build(round));
    }
    const double after = used_bytes() - co_await stored("memory snapshots of templates");
    const double own = static_cast<double>(kOwnMib * kMiB) * rounds;
    const double space = (after - empty_bytes_) / (base + own);

    fmt::print("{:<28}{:>5}{:>10}{:>10}\n", "", "n", "p50, ms", "p99, ms");
    print_row("first build", first);
    print_row("cached rebuild", cached);
    const double time = ratio_of_medians(cached, first);
    fmt::print("\n");
    print_ratio("cached rebuild / first build", time, 0.1);
    print_ratio(fmt::format("space of {} templates / distinct bytes", rounds), space, 2);
    fmt::print("{:<42}{:>6.2f}\n", "the same, with `base` left out of both", (after - before) / own);
    print_ratio("first create with @packages / later ones",
                co_await first_create_with_packages(client_, "t0"), 1.5);
  }

  Task<> measure_interpreter(fs::path exported, unsigned rounds) {
    const std::string build_id =
        co_await client::import_template(client_, "interpreter", Fd::open(exported, O_RDONLY));
    co_await wait_for_build(client_, build_id);
    Samples first;
    Samples later;
    unsigned misses = 0;
    // A template gets its pool at its second create.
    for (unsigned round = 0; round < rounds + 2; ++round) {
      if (round >= 2) co_await async::sleep(10s);
      const RemoteSandbox sandbox = co_await client_.create({{"templateID", "interpreter"}});
      if (round >= 2 && !sandbox.from_pool) ++misses;
      for (unsigned cell = 0; sandbox.from_pool && cell <= kLaterCells; ++cell)
        (cell == 0 ? first : later).add(co_await time_cell(sandbox));
      co_await client_.kill(sandbox);
    }
    fmt::print("\nThe code interpreter, from a pool of 1, which missed {} times\n", misses);
    print_row("first run_code", first);
    print_row("later run_code", later);
    fmt::print("\n");
    print_ratio("first run_code / later run_code", ratio_of_medians(first, later), 3);
  }

 private:
  static void print_row(const char* name, const Samples& row) {
    fmt::print("{:<28}{:>5}{:>10}{:>10}\n", name, row.count(), row.formatted(50), row.formatted(99));
  }

  [[nodiscard]] double used_bytes() const { return used_bytes_of(root_); }

  Task<double> stored(std::string kind) {
    const json::value rows = co_await client_.request("GET", "/storage");
    for (const json::value& row : rows.as_array()) {
      if (row.at("kind").as_string() == kind) co_return row.at("bytes").to_number<double>();
    }
    throw Error(ErrorCode::internal, "the server does not report " + kind);
  }

  Task<Duration> time_build(unsigned number) {
    return time_build_on_base(client_, fmt::format("t{}", number),
                              fmt::format("head -c {}M /dev/urandom > ~/data{}", kOwnMib, number));
  }

  Task<Duration> time_cell(const RemoteSandbox& sandbox) {
    const auto began = std::chrono::steady_clock::now();
    const std::string lines = co_await client_.run_code(sandbox, "1234 * 5678");
    if (lines.find("7006652") == std::string::npos)
      throw Error(ErrorCode::internal, "the cell gave " + in_quotes(lines));
    co_return std::chrono::steady_clock::now() - began;
  }

  fs::path root_;
  double empty_bytes_;
  E2bClient client_;
};

}  // namespace

void bench_templates(const BenchOptions& options) {
  const unsigned rounds = options.rounds.value_or(20);
  const FilesystemKind& kind = *std::ranges::find_if(filesystem_kinds(), &FilesystemKind::has_reflinks);
  fmt::print(stderr, "airlock: building {} templates, twice each\n", rounds);
  run_isolated({fs::path(kind.type) / "data"}, [&](const fs::path& scratch) {
    if (!try_to_mount(kind, scratch / kind.type, "TEMPLATE")) return;
    TemplateBench bench(scratch / kind.type, options.vmm);
    fmt::print("Templates on {}, with reflinks; {} cores; each adds {} MiB to `base`\n\n", kind.type,
               std::thread::hardware_concurrency(), kOwnMib);
    async::run(bench.measure_builds(rounds));
    if (options.interpreter.empty()) {
      print_not_measured("THE CODE INTERPRETER",
                         "the benchmark has no network to build it with; give --interpreter its export");
    } else {
      async::run(bench.measure_interpreter(options.interpreter, std::min(rounds, 8U)));
    }
  });
}

}  // namespace airlock::bench
