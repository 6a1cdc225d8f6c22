// One file goes in and out of one guest: through the APIs, and over a plain TCP connection to `cat`.
#include "base/files.h"
#include "bench/isolated_run.h"
#include "bench/parts.h"
#include "bench/raw_tcp.h"
#include "bench/timing.h"

namespace airlock::bench {
namespace {

constexpr std::uint64_t kStreamedBytes = 64 * kMiB;

void require_all_bytes(std::uint64_t bytes) {
  if (bytes != kStreamedBytes)
    throw Error(ErrorCode::internal, fmt::format("{} bytes arrived, of {}", bytes, kStreamedBytes));
}

class StreamsBench {
 public:
  StreamsBench(const BenchOptions& options, const fs::path& scratch)
      : options_(options),
        scratch_(scratch),
        client_(start_bench_server(DataDir(scratch / "data"), options.vmm, 0, {"--spare-jails", "0"})) {}

  Task<> run() {
    sandbox_ = co_await create_long_running(client_);
    file_ = path_of(sandbox_) + "/files?path=streamed";
    const auto send = std::bind_front(&StreamsBench::send_raw, this);
    const auto receive = std::bind_front(&StreamsBench::receive_raw, this);
    // The first round is a warm-up: the emulator translates the guest's code, and the guest touches its
    // memory.
    for (unsigned round = 0; round <= options_.rounds.value_or(5); ++round) {
      if (round == 1) rows_ = {};
      co_await time(upload(), rows_.upload);
      co_await check_and_remove();
      rows_.raw_in.add(co_await time_raw_tcp(client_, sandbox_, "exec cat >streamed", send));
      co_await time(download(), rows_.download);
      rows_.raw_out.add(co_await time_raw_tcp(client_, sandbox_, "exec cat streamed", receive));
      co_await time(read_output(), rows_.output);
      co_await check_and_remove();
    }
    const BareVmm bare(sandbox_.isolation, DataDir(scratch_ / "data"), scratch_);
    fmt::print("{}\n{} MiB each time\n", describe_host(bare.traits()), kStreamedBytes / kMiB);
    print_samples({{"upload", rows_.upload},
                   {"raw TCP into a file", rows_.raw_in},
                   {"download", rows_.download},
                   {"command output", rows_.output},
                   {"raw TCP out of a file", rows_.raw_out}});
    print_ratio("upload / raw TCP, in speed", ratio_of_medians(rows_.raw_in, rows_.upload), 0.7,
                TargetDirection::at_least);
    print_ratio("download / raw TCP", ratio_of_medians(rows_.raw_out, rows_.download), 0.7,
                TargetDirection::at_least);
    print_ratio("command output / raw TCP", ratio_of_medians(rows_.raw_out, rows_.output), 0.7,
                TargetDirection::at_least);
  }

 private:
  static Task<> time(Task<> work, Samples& samples) {
    const auto began = Clock::now();
    co_await std::move(work);
    samples.add(Clock::now() - began);
  }

  Task<> check_and_remove() {
    const std::string size = co_await run_in_guest(client_, sandbox_, "stat -c %s streamed && rm streamed");
    require_all_bytes(parse_number<std::uint64_t>(trim(size)).value_or(0));
  }

  Task<> upload() {
    std::uint64_t sent = 0;
    co_await client_.upload("PUT", file_, [&]() -> Task<std::string_view> {
      sent += piece_.size();
      co_return sent <= kStreamedBytes ? std::string_view(piece_) : "";
    });
  }

  Task<> download() {
    const E2bClient::Connection file = co_await client_.stream({"GET", file_});
    std::uint64_t bytes = 0;
    while (const size_t size = (co_await file->read_body()).size()) bytes += size;
    require_all_bytes(bytes);
  }

  Task<> read_output() {
    std::uint64_t bytes = 0;
    const auto count = [&](int /*stream*/, std::string piece) -> Task<> {
      bytes += piece.size();
      co_return;
    };
    co_await client_.run(sandbox_, {"cat", "streamed"}, {[](std::int64_t) {}, count});
    require_all_bytes(bytes);
  }

  // The connection closes once `cat` has written everything.
  Task<> send_raw(async::Stream& guest) {
    for (std::uint64_t sent = 0; sent < kStreamedBytes; sent += piece_.size()) co_await guest.write(piece_);
    co_await guest.finish_writing();
    co_await async::discard_input(guest);
  }

  Task<> receive_raw(async::Stream& guest) {
    std::string buffer(piece_.size(), '\0');
    std::uint64_t bytes = 0;
    while (const size_t size = co_await guest.read_some(buffer)) bytes += size;
    require_all_bytes(bytes);
  }

  struct Rows {
    Samples upload;
    Samples raw_in;
    Samples download;
    Samples output;
    Samples raw_out;
  };

  const BenchOptions& options_;
  fs::path scratch_;
  E2bClient client_;
  RemoteSandbox sandbox_;
  std::string file_;
  std::string piece_ = std::string(kMiB / 4, 'x');
  Rows rows_;
};

}  // namespace

void bench_streams(const BenchOptions& options) {
  fmt::print(stderr, "airlock: starting a server, then streaming to and from one sandbox\n");
  run_isolated({"data"}, [&](const fs::path& scratch) {
    StreamsBench bench(options, scratch);
    async::run(bench.run());
  });
}

}  // namespace airlock::bench
