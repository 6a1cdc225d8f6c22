#include "bench/image_registry.h"

#include <boost/json.hpp>

#include "base/files.h"
#include "base/id.h"
#include "base/text.h"

namespace airlock::bench {

ImageRegistry::ImageRegistry(fs::path scratch, const Origin& origin)
    : scratch_(std::move(scratch)), skopeo_(require_program("skopeo", "skopeo")) {
  using Object = boost::json::object;
  const Object tls = {{"certificate", origin.certificate.string()}, {"key", origin.key.string()}};
  const Object settings = {
      {"version", "0.1"},
      {"storage", Object{{"filesystem", Object{{"rootdirectory", (scratch_ / "registry").string()}}}}},
      {"http", Object{{"addr", fmt::format("{}:443", Origin::kAddress)}, {"tls", tls}}}};
  replace_file(scratch_ / "registry.yml", serialize(settings));
  // Even at its quietest, it logs each request for a blob that it does not have.
  server_ = std::make_unique<Subprocess>(Arguments{"/bin/sh", "-c", R"(exec "$0" serve "$1" >"$1.log" 2>&1)",
                                                   require_program("docker-registry", "docker-registry"),
                                                   scratch_ / "registry.yml"});
}

fs::path ImageRegistry::pack(const Arguments& tar_arguments) {
  fs::path archive = scratch_ / fmt::format("layer-{}.tar.gz", ++layers_);
  Arguments tar = {require_program("tar", "tar"), "--create", "--gzip", "--file", archive};
  tar.insert(tar.end(), tar_arguments.begin(), tar_arguments.end());
  run_program(tar);
  return archive;
}

fs::path ImageRegistry::layer_of_random_files(unsigned files, std::uint64_t file_bytes) {
  const std::string name = fmt::format("files-{}", layers_);
  fs::create_directory(scratch_ / name);
  for (unsigned number = 0; number < files; ++number)
    write_at(create_sparse(scratch_ / name / std::to_string(number), 0, 0644), random_bytes(file_bytes), 0);
  distinct_bytes_ += static_cast<double>(files * file_bytes);
  fs::path archive = pack({"--directory", scratch_, name});
  fs::remove_all(scratch_ / name);
  return archive;
}

fs::path ImageRegistry::layer_of_host_files(std::uint64_t bytes) {
  std::string names;
  std::uint64_t total = 0;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator("/usr")) {
    if (total >= bytes) break;
    // One huge file would make the image unlike a real one.
    if (entry.is_symlink() || !entry.is_regular_file() || entry.file_size() > bytes / 8) continue;
    names += entry.path().relative_path().string() + '\0';
    total += entry.file_size();
  }
  if (total < bytes) throw Error(ErrorCode::invalid_argument, "/usr has less than --image-mib of files");
  distinct_bytes_ += static_cast<double>(total);
  replace_file(scratch_ / "names", names);
  // Under another name, so that the host's programs do not become the guest's.
  return pack(
      {"--directory", "/", "--transform", "s,^usr,files,", "--null", "--files-from", scratch_ / "names"});
}

fs::path ImageRegistry::archive_of_skopeo() {
  Arguments files = {"--dereference", "--absolute-names", "--transform", "s,.*/,,", skopeo_};
  const std::string libraries = run_program({require_program("ldd", "libc-bin"), skopeo_});
  for (const std::string_view line : split(libraries, '\n')) {
    if (const size_t slash = line.find('/'); slash != std::string_view::npos)
      files.emplace_back(split_once(line.substr(slash), ' ').first);
  }
  return pack(files);
}

std::string ImageRegistry::push(const std::string& repository, const std::vector<fs::path>& layers) const {
  std::string source = "tarball";
  for (const fs::path& layer : layers) source += ":" + layer.string();
  std::string reference = fmt::format("{}/{}", Origin::kName, repository);
  run_program({skopeo_, "--insecure-policy", "copy", "--quiet", "--retry-times=3", "--dest-tls-verify=false",
               source, "docker://" + reference});
  return reference;
}

}  // namespace airlock::bench
