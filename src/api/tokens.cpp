#include "api/tokens.h"

#include "crypto/digest.h"

namespace airlock::api {
namespace {

// It follows the key's id.
constexpr size_t kProofLength = 64;

}  // namespace

std::string token_from_seed(std::string_view token_seed, const KeyId& key, Opens opens) {
  return key.str() + hex(sha256(fmt::format("{} {} {}", opens == Opens::ports ? "traffic" : "access",
                                            key.str(), token_seed)));
}

std::string token_for(const store::Sandbox& sandbox, const KeyId& key, Opens opens) {
  return token_from_seed(sandbox.token_seed, key, opens);
}

const store::Key* key_named_in(std::string_view token, const control::Keys& keys) {
  if (token.size() <= kProofLength) return nullptr;
  const auto id = KeyId::parse(token.substr(0, token.size() - kProofLength));
  return id ? keys.find(*id) : nullptr;
}

const store::Key* holder_of(std::string_view token, const store::Sandbox& sandbox, Opens opens,
                            const control::Keys& keys) {
  const store::Key* key = key_named_in(token, keys);
  const bool holds = key != nullptr && key->tenant == sandbox.tenant &&
                     equal_in_constant_time(token, token_for(sandbox, key->id, opens));
  return holds ? key : nullptr;
}

bool holds_token(std::string_view text, const store::Sandbox& sandbox, const control::Keys& keys) {
  if (text.size() <= kProofLength) return false;
  const auto has = [&](const std::string& part) { return text.find(part) != std::string_view::npos; };
  return std::ranges::any_of(keys.of(sandbox.tenant), [&](const store::Key* key) {
    return has(key->id.str()) && (has(token_for(sandbox, key->id, Opens::ports)) ||
                                  has(token_for(sandbox, key->id, Opens::processes_and_files)));
  });
}

}  // namespace airlock::api
