// RSA signatures, for JSON Web Tokens. RS256 is the algorithm that every cloud accepts.
#pragma once

#include <memory>

#include "base/secret.h"

struct evp_pkey_st;

namespace airlock {

class RsaKey {
 public:
  // Returns a 2048-bit key in DER. This can take a second.
  static Secret generate();

  explicit RsaKey(const Secret& der);
  // Takes PKCS #1 or PKCS #8, without a passphrase. Throws ErrorCode::invalid_argument for anything else.
  static RsaKey from_pem(const Secret& pem);

  // PKCS #1 v1.5 with SHA-256. The same bytes always get the same signature.
  [[nodiscard]] std::string sign(std::string_view bytes) const;
  // `claims` is JSON. An empty `key_id` is left out of the header.
  [[nodiscard]] std::string sign_jwt(std::string_view key_id, std::string_view claims) const;
  // Both are big-endian.
  [[nodiscard]] std::string modulus() const { return number("n"); }
  [[nodiscard]] std::string exponent() const { return number("e"); }

 private:
  RsaKey() = default;

  [[nodiscard]] std::string number(const char* name) const;

  std::shared_ptr<evp_pkey_st> key_;
};

}  // namespace airlock
