// Authenticated encryption (AES-256-GCM) of what is stored.
#pragma once

#include <string_view>

#include "base/secret.h"

namespace airlock {

class Sealer {
 public:
  explicit Sealer(const Secret& key_text);

  // As text. It opens only with the same `context`, so it cannot be moved to another record.
  [[nodiscard]] std::string seal(const Secret& plain, std::string_view context) const;
  [[nodiscard]] Secret open(std::string_view sealed, std::string_view context) const;
  // The same, as raw bytes.
  [[nodiscard]] std::string seal_bytes(std::string_view plain, std::string_view context) const;
  [[nodiscard]] std::string open_bytes(std::string_view bytes, std::string_view context) const;

  // A key that opens only what was sealed with it, and tells nothing of this one.
  [[nodiscard]] Secret key_for(std::string_view purpose) const;

 private:
  Secret key_;
};

}  // namespace airlock
