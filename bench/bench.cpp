#include "bench/bench.h"

#include <unistd.h>

#include "bench/parts.h"
#include "bench/results.h"
#include "image/base_assets.h"

namespace airlock::bench {

int run(const BenchOptions& options) {
  require_root("start servers");
  // A gateway's jail has no OpenSSL config. A host config that asks for slower key exchanges would slow only
  // nginx.
  ::setenv("OPENSSL_CONF", "/dev/null", 1);
  image::ensure_base_assets(service_account().uid);
  // With --json, the reports go to the standard error.
  const Fd output(check(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "keep the standard output"));
  if (options.json) check(::dup2(STDERR_FILENO, STDOUT_FILENO), "redirect the reports");
  for (const auto& [name, part] : {std::pair{"start", &bench_start},
                                   {"load", &bench_load},
                                   {"density", &bench_density},
                                   {"work", &bench_work},
                                   {"neighbours", &bench_neighbours},
                                   {"streams", &bench_streams},
                                   {"workspace", &bench_workspace},
                                   {"volumes", &bench_volumes},
                                   {"gateway", &bench_gateway},
                                   {"storage", &bench_storage},
                                   {"templates", &bench_templates},
                                   {"layers", &bench_layers},
                                   {"cluster", &bench_cluster}}) {
    if (!options.only.empty() && options.only != name) continue;
    // The cluster part needs an empty database, and fills it.
    const unsigned runs = part == &bench_cluster ? 1 : options.runs;
    for (unsigned number = 0; number < runs; ++number) {
      begin_part(name);
      part(options);
      if (options.only.empty() || options.runs > 1) fmt::print("\n");
      // The next part is a fork, which would print the buffer again.
      std::fflush(stdout);
    }
  }
  const std::vector<BenchmarkResult> results = recorded_results();
  if (options.runs > 1) print_summary(results);
  if (options.json) write_all(output.get(), serialize(to_json(results)) + "\n", "print the results");
  return 0;
}

}  // namespace airlock::bench
