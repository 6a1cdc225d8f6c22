#include "crypto/rsa.h"

#include <openssl/bn.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/rsa.h>

#include "base/error.h"
#include "crypto/base64.h"

namespace airlock {
namespace {

void require_rsa(bool worked, const char* action) {
  if (!worked) throw Error(ErrorCode::internal, std::string("cannot ") + action + " an RSA key");
}

unsigned char* writable(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

}  // namespace

Secret RsaKey::generate() {
  const std::shared_ptr<EVP_PKEY> key(EVP_RSA_gen(2048), EVP_PKEY_free);
  const int size = key ? i2d_PrivateKey(key.get(), nullptr) : 0;
  require_rsa(size > 0, "generate");
  std::string der(static_cast<size_t>(size), '\0');
  unsigned char* end = writable(der);
  require_rsa(i2d_PrivateKey(key.get(), &end) == size, "encode");
  return Secret(std::move(der));
}

RsaKey::RsaKey(const Secret& der) {
  const auto* start = reinterpret_cast<const unsigned char*>(der.reveal().data());
  key_.reset(d2i_PrivateKey(EVP_PKEY_RSA, nullptr, &start, std::ssize(der.reveal())), EVP_PKEY_free);
  require_rsa(key_ != nullptr, "read");
}

RsaKey RsaKey::from_pem(const Secret& pem) {
  const std::shared_ptr<BIO> input(
      BIO_new_mem_buf(pem.reveal().data(), static_cast<int>(pem.reveal().size())), BIO_free);
  RsaKey key;
  // Without this callback, OpenSSL would ask the terminal for a passphrase.
  const auto no_passphrase = [](char*, int, int, void*) { return -1; };
  key.key_.reset(input ? PEM_read_bio_PrivateKey(input.get(), nullptr, no_passphrase, nullptr) : nullptr,
                 EVP_PKEY_free);
  if (!key.key_ || EVP_PKEY_is_a(key.key_.get(), "RSA") != 1)
    throw Error(ErrorCode::invalid_argument,
                "the private key is not an RSA key in PEM, without a passphrase");
  return key;
}

std::string RsaKey::sign_jwt(std::string_view key_id, std::string_view claims) const {
  if (key_id.find_first_of("\"\\") != std::string_view::npos)
    throw Error(ErrorCode::invalid_argument, "a key's id cannot have a quote or a backslash");
  const std::string header = R"({"alg":"RS256","typ":"JWT")" +
                             (key_id.empty() ? "" : R"(,"kid":")" + std::string(key_id) + '"') + "}";
  const std::string text = base64url_encode(header) + "." + base64url_encode(claims);
  return text + "." + base64url_encode(sign(text));
}

std::string RsaKey::sign(std::string_view bytes) const {
  const std::shared_ptr<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  auto size = static_cast<size_t>(EVP_PKEY_get_size(key_.get()));
  std::string signature(size, '\0');
  require_rsa(context && EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key_.get()) == 1 &&
                  EVP_DigestSign(context.get(), writable(signature), &size,
                                 reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size()) == 1,
              "sign with");
  return signature;
}

std::string RsaKey::number(const char* name) const {
  BIGNUM* found = nullptr;
  require_rsa(EVP_PKEY_get_bn_param(key_.get(), name, &found) == 1, "read");
  const std::shared_ptr<BIGNUM> value(found, BN_free);
  std::string bytes(static_cast<size_t>(BN_num_bytes(found)), '\0');
  BN_bn2bin(found, writable(bytes));
  return bytes;
}

}  // namespace airlock
