// A real registry at the Origin, and the images that the benchmark pushes to it. Every call blocks.
#pragma once

#include "bench/origin.h"
#include "bench/subprocess.h"

namespace airlock::bench {

class ImageRegistry {
 public:
  // Throws if docker-registry or skopeo is not installed.
  ImageRegistry(fs::path scratch, const Origin& origin);

  // These three return a compressed tar archive. The first two add the size of its files to distinct_bytes().
  fs::path layer_of_random_files(unsigned files, std::uint64_t file_bytes);
  // A real mixture of programs, libraries and small text files, from this host's /usr.
  fs::path layer_of_host_files(std::uint64_t bytes);
  // skopeo, with its libraries and its dynamic loader, in one directory.
  fs::path archive_of_skopeo();
  [[nodiscard]] double distinct_bytes() const { return distinct_bytes_; }

  // Returns the image's reference.
  [[nodiscard]] std::string push(const std::string& repository, const std::vector<fs::path>& layers) const;

 private:
  fs::path pack(const Arguments& tar_arguments);

  fs::path scratch_;
  fs::path skopeo_;
  std::unique_ptr<Subprocess> server_;
  unsigned layers_ = 0;
  double distinct_bytes_ = 0;
};

}  // namespace airlock::bench
