// The column `env` of sandboxes and snapshots, whose values are often credentials. It holds a JSON object in
// clear, as format 2 has it and as an empty one stays, or that object sealed for its own row.
#pragma once

#include <atomic>
#include <optional>

#include "base/variables.h"
#include "crypto/seal.h"

namespace airlock::store {

class EnvCodec {
 public:
  static std::string seal_name(std::string_view row_id) { return "the variables of " + std::string(row_id); }
  static bool is_sealed(std::string_view stored) { return !stored.starts_with('{'); }

  // Before any row is read.
  void use_key(const Sealer& sealer) { sealer_ = sealer; }
  // Until then it writes in clear.
  void start_sealing() { sealing_ = true; }

  [[nodiscard]] std::string encode(const Variables& env, std::string_view row_id) const;
  [[nodiscard]] Variables decode(std::string_view stored, std::string_view row_id) const;

 private:
  [[nodiscard]] const Sealer& sealer() const;

  std::optional<Sealer> sealer_;
  std::atomic<bool> sealing_ = false;
};

}  // namespace airlock::store
