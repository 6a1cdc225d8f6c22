// What templates cost on a filesystem without reflinks. The server has no pool.
#include <thread>

#include "async/task_scope.h"
#include "base/files.h"
#include "bench/builds.h"
#include "bench/filesystem.h"
#include "bench/image_registry.h"
#include "bench/isolated_run.h"
#include "bench/parts.h"
#include "bench/timing.h"
#include "client/templates.h"
#include "crypto/digest.h"

namespace airlock::bench {
namespace {

constexpr unsigned kAddedMib = 8;
constexpr unsigned kFewTemplates = 10;
constexpr size_t kParallelBuilds = 2;

constexpr const char* kInstallSkopeo = "set -e; mkdir ~/bin; curl -fsS {} | tar -xz -C ~/bin";
constexpr const char* kPullInGuest = R"(set -e; cd; mkdir root
bin/ld-linux* --library-path bin bin/skopeo --insecure-policy copy --quiet docker://{} dir:image
for digest in $(jq -r '.layers[].digest' image/manifest.json); do tar -xf image/${{digest#*:}} -C root; done
sync)";

struct TemplateCosts {
  Samples build;
  Samples create;
  Samples page;
  // Of the whole list, divided by its length.
  Samples list;
};

class LayerBench {
 public:
  LayerBench(const fs::path& root, const BenchOptions& options, const Origin& origin)
      : root_(root),
        options_(options),
        client_(start_bench_server(DataDir(root / "data"), options.vmm, 0, origin.server_flags())) {}

  // The first round also boots the builder and the generic guest, which all templates share.
  Task<> measure_small_templates() {
    const unsigned rounds = options_.rounds.value_or(7);
    StartSamples first;
    StartSamples miss;
    double before = 0;
    for (unsigned round = 0; round <= rounds; ++round) {
      const std::string name = fmt::format("small{}", round);
      co_await time_build_on_base(client_, name,
                                  fmt::format("head -c {}M /dev/urandom > ~/{}", kAddedMib, name));
      const StartTimes own = co_await time_use(name);
      const StartTimes baseline = co_await time_use("base");
      if (round == 0) before = used_bytes_of(root_);
      if (round == 0) continue;
      first.add(own);
      miss.add(baseline);
    }
    const double mib = (used_bytes_of(root_) - before) / rounds / kMiB;
    print_samples({{"first create from a new template", first.reply},
                   {"  then echo", first.first_output},
                   {"create from `base`, a pool miss", miss.reply},
                   {"  then echo", miss.first_output}});
    print_ratio("first create / pool miss", ratio_of_medians(first.reply, miss.reply), 3);
    print_ratio("the same, then echo", ratio_of_medians(first.first_output, miss.first_output), 3);
    print_ratio(fmt::format("MiB stored for a template that adds {}", kAddedMib), mib, 40);
  }

  Task<> measure_shared_layers(ImageRegistry& registry) {
    const std::vector<fs::path> shared = {registry.layer_of_random_files(64, kMiB),
                                          registry.layer_of_random_files(1024, kMiB / 16),
                                          registry.layer_of_random_files(16, 4 * kMiB)};
    std::vector<std::string> images;
    for (unsigned number = 0; number < options_.images; ++number) {
      std::vector<fs::path> layers = shared;
      layers.push_back(registry.layer_of_random_files(64, kMiB / 16));
      images.push_back(registry.push(fmt::format("shared:{}", number), layers));
    }
    const double before = used_bytes_of(root_);
    co_await async::for_each_index(images.size(), kParallelBuilds, [&](size_t index) -> Task<> {
      co_await client_.kill(co_await client_.create({{"templateID", "docker://" + images[index]}}));
    });
    print_ratio(fmt::format("space of {} images / distinct bytes", images.size()),
                (used_bytes_of(root_) - before) / registry.distinct_bytes(), 1.2);
  }

  // The baseline's guest has the size of a builder VM.
  Task<> measure_pull(ImageRegistry& registry) {
    const std::string image =
        registry.push("large", {registry.layer_of_host_files(options_.image_mib * kMiB)});
    const fs::path skopeo = registry.archive_of_skopeo();
    const std::string url =
        fmt::format("https://{}/v2/skopeo/blobs/sha256:{}", Origin::kName, digest_of_file(skopeo).str());
    std::ignore = registry.push("skopeo", {skopeo});
    Samples own;
    own.add(co_await time_build(client_, "large", {{"image", image}}));

    const RemoteSandbox guest =
        co_await client_.create({{"templateID", "base"}, {"timeout", 3600}, {"memoryMB", 1024}});
    co_await run_in_guest(client_, guest, fmt::format(kInstallSkopeo, url));
    Samples baseline;
    const auto began = Clock::now();
    co_await run_in_guest(client_, guest, fmt::format(kPullInGuest, image));
    baseline.add(Clock::now() - began);
    co_await client_.kill(guest);
    print_samples({{"pull and convert the large image", own}, {"skopeo copy and tar, in a guest", baseline}});
    print_ratio(fmt::format("pull of {} MiB / skopeo and tar", options_.image_mib),
                ratio_of_medians(own, baseline), 1);
  }

  // The templates in between are imports, which each have a disk of their own and need no builder VM.
  // `other` is a server with few templates. The two alternate, because the host's speed drifts during the
  // imports.
  Task<> measure_many_templates(LayerBench& other) {
    for (const client::TemplateInfo& each : co_await client::list_templates(client_)) {
      if (each.name != "base") co_await client::delete_template(client_, each.name);
    }
    const json::object step = {{"type", "workdir"}, {"args", json::array(1, "/work")}};
    co_await time_build(client_, "tiny",
                        {{"stages", json::array(1, json::object{{"steps", json::array(1, step)}})}});
    const fs::path exported = root_.parent_path() / "tiny.airlock";
    co_await client::export_template(client_, "tiny", create_sparse(exported, 0, 0644).get());
    co_await other.import_until(kFewTemplates, exported);
    co_await import_until(options_.templates, exported);
    flush_and_trim(root_);
    // The other server's first round boots its generic guest.
    TemplateCosts discarded;
    co_await other.sample_costs(discarded);
    TemplateCosts few;
    TemplateCosts many;
    for (unsigned round = 0; round < options_.rounds.value_or(7); ++round) {
      for (const bool is_many : {round % 2 == 0, round % 2 != 0})
        co_await (is_many ? sample_costs(many) : other.sample_costs(few));
    }
    for (const auto& [name, row] : {std::pair{"build", &TemplateCosts::build},
                                    {"first create", &TemplateCosts::create},
                                    {"a page of the list", &TemplateCosts::page},
                                    {"the whole list, for each", &TemplateCosts::list}}) {
      print_ratio(fmt::format("{}, at {} / at {}", name, options_.templates, kFewTemplates),
                  ratio_of_medians(many.*row, few.*row), 1.2);
    }
  }

 private:
  Task<StartTimes> time_use(std::string name) {
    const TimedCreate created = co_await time_create(client_, {{"templateID", name}});
    co_await client_.kill(created.sandbox);
    co_return created.times;
  }

  // The next template then has that number.
  Task<> import_until(size_t number, fs::path exported) {
    const size_t existing = std::min((co_await client::list_templates(client_)).size(), number - 1);
    co_await async::for_each_index(number - 1 - existing, kParallelBuilds, [&](size_t index) -> Task<> {
      const std::string name = fmt::format("import{}", existing + index);
      co_await wait_for_build(client_,
                              co_await client::import_template(client_, name, Fd::open(exported, O_RDONLY)));
    });
  }

  // Builds one more template, and deletes it again.
  Task<> sample_costs(TemplateCosts& costs) {
    costs.build.add(co_await time_build_on_base(client_, "timed", "touch ~/" + random_id_text()));
    costs.create.add((co_await time_use("timed")).created);
    // The two do not alternate, because the server frees a whole list while the next request waits.
    for (int repeat = 0; repeat < 10; ++repeat) {
      const auto began = Clock::now();
      co_await client_.request("GET", "/v1/templates?limit=5");
      costs.page.add(Clock::now() - began);
    }
    for (int repeat = 0; repeat < 10; ++repeat) {
      const auto began = Clock::now();
      const json::value all = co_await client_.request("GET", "/templates");
      costs.list.add(std::chrono::duration<double>(Clock::now() - began) / all.as_array().size());
    }
    co_await client::delete_template(client_, "timed");
  }

  fs::path root_;
  const BenchOptions& options_;
  E2bClient client_;
};

}  // namespace

void bench_layers(const BenchOptions& options) {
  const FilesystemKind& kind = *std::ranges::find(filesystem_kinds(), false, &FilesystemKind::has_reflinks);
  fmt::print(stderr, "airlock: pulling {} images, and making {} templates\n", options.images,
             options.templates);
  run_isolated({fs::path(kind.type) / "data", fs::path(kind.type) / "few/data"},
               [&](const fs::path& scratch) {
                 if (!try_to_mount(kind, scratch / kind.type, "LAYER")) return;
                 const Origin origin(scratch);
                 LayerBench bench(scratch / kind.type, options, origin);
                 fmt::print("Layers on {}; {} cores\n\n", kind.type, std::thread::hardware_concurrency());
                 async::run(bench.measure_small_templates());
                 if (find_program("skopeo") && find_program("docker-registry")) {
                   ImageRegistry registry(scratch, origin);
                   async::run(bench.measure_shared_layers(registry));
                   async::run(bench.measure_pull(registry));
                 } else {
                   print_not_measured("IMAGES", "install the packages skopeo and docker-registry");
                 }
                 LayerBench other(scratch / kind.type / "few", options, origin);
                 async::run(bench.measure_many_templates(other));
               });
}

}  // namespace airlock::bench
