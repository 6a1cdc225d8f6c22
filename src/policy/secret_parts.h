// A gateway gets each secret as named values. A secret that is more than one text has further values, under
// names that no rule can refer to, so that none of them can be put in a header.
#pragma once

#include <array>
#include <string>

namespace airlock::policy {

enum class SecretPart : std::uint8_t {
  // Why the secret has no value at the moment.
  failure,
  aws_key_id,
  aws_secret_key,
  aws_session_token,
  // A value that has been replaced. It may still be valid, so it is masked.
  earlier_token,
};

inline std::string part_name(SecretPart part, std::string_view secret) {
  constexpr std::array kPrefixes = {
      "failure:", "aws key id:", "aws secret key:", "aws session token:", "earlier token:"};
  return kPrefixes.at(static_cast<size_t>(part)) + std::string(secret);
}

// A key's id is no secret, and appears in objects such as access logs, which masking would damage.
inline bool is_masked_part(std::string_view name) {
  return !name.starts_with(part_name(SecretPart::failure, "")) &&
         !name.starts_with(part_name(SecretPart::aws_key_id, ""));
}

}  // namespace airlock::policy
