// The settings of `airlock bench`.
#pragma once

#include <optional>
#include <string>

namespace airlock {

struct BenchOptions {
  std::string vmm = "auto";
  // The name of the part to run. Empty for all parts.
  std::string only;
  // The path of an exported code interpreter template.
  std::string interpreter;
  // The paths of these programs.
  std::string python;
  std::string nginx;
  unsigned seconds = 300;
  unsigned burst = 100;
  unsigned alive = 100;
  unsigned suspended = 2000;
  std::string database;
  unsigned nodes = 200;
  unsigned records = 100000;
  unsigned images = 100;
  unsigned image_mib = 1024;
  unsigned templates = 1000;
  unsigned sandboxes = 20;
  unsigned files = 100000;
  unsigned dirty_mib = 1024;
  unsigned runs = 1;
  bool json = false;
  std::optional<unsigned> rounds;
  unsigned pool_size = 2;
  double rate = 0.2;
};

}  // namespace airlock
