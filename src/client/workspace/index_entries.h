// Computes git's index entries for a workspace's files while they are packed. The guest can then record its
// baseline without reading the files again, which would take longer than unpacking them.
#pragma once

#include "client/copy/packer.h"
#include "crypto/digest.h"

namespace airlock::client {

class IndexEntries final : public PackObserver {
 public:
  explicit IndexEntries(Hasher::Algorithm object_format) : object_format_(object_format) {}

  void begin_file(const std::string& name, mode_t mode, std::uint64_t size) override;
  void add_content(std::string_view bytes) override;
  // Returns the input of `git update-index -z --index-info`.
  std::string finish();

 private:
  struct Blob {
    std::string name;
    const char* mode;
    Hasher hash;
  };

  void end_file();

  Hasher::Algorithm object_format_;
  std::optional<Blob> current_;
  std::string entries_;
};

}  // namespace airlock::client
