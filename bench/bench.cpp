#include "bench/bench.h"

#include "bench/parts.h"
#include "image/base_assets.h"

namespace airlock::bench {

int run(const BenchOptions& options) {
  require_root("start servers");
  // A gateway's jail has no OpenSSL config. A host config that asks for slower key exchanges would slow only
  // nginx.
  ::setenv("OPENSSL_CONF", "/dev/null", 1);
  image::ensure_base_assets(service_account().uid);
  for (const auto& [name, part] : {std::pair{"start", &bench_start},
                                   {"load", &bench_load},
                                   {"density", &bench_density},
                                   {"neighbours", &bench_neighbours},
                                   {"streams", &bench_streams},
                                   {"gateway", &bench_gateway},
                                   {"storage", &bench_storage},
                                   {"templates", &bench_templates},
                                   {"layers", &bench_layers},
                                   {"cluster", &bench_cluster}}) {
    if (options.only.empty() || options.only == name) part(options);
    if (options.only.empty()) fmt::print("\n");
  }
  return 0;
}

}  // namespace airlock::bench
