#include "oci/image_reference.h"

#include "base/error.h"
#include "base/text.h"
#include "crypto/digest.h"
#include "policy/host.h"

namespace airlock::oci {
namespace {

constexpr std::string_view kLowerCase = "abcdefghijklmnopqrstuvwxyz0123456789._-";

bool is_word(std::string_view text) {
  return !text.empty() && text.size() <= 128 && text[0] != '.' && text[0] != '-' &&
         text.find_first_not_of(kLowerCase) == std::string_view::npos;
}

}  // namespace

std::optional<std::string> template_named_by_image(std::string_view image) {
  if (image.starts_with("airlock/")) return std::string(image);
  const std::string_view name = split_once(image, ':').first;
  if (name == "base" || name == "e2bdev/base" || name == "docker.io/e2bdev/base") return "base";
  return std::nullopt;
}

std::string template_name_for(std::string_view label, std::string_view identity) {
  std::string slug = lower_case(label.substr(label.find_last_of('/') + 1, 40));
  std::ranges::replace_if(slug, [](char c) { return !is_id_text({&c, 1}); }, '-');
  return "image-" + slug + "-" + digest_of(identity).str().substr(0, 16);
}

std::string template_name_for(const Reference& image) {
  const std::string name = image.repository + ":" + image.version;
  return template_name_for(name, image.registry + "/" + name);
}

bool is_image_digest(std::string_view text) {
  return text.size() == 71 && text.starts_with("sha256:") &&
         text.find_first_not_of("0123456789abcdef", 7) == std::string_view::npos;
}

Reference Reference::parse(std::string_view text) {
  const auto refuse = [&](const char* why) {
    return Error(ErrorCode::invalid_argument, in_quotes(text) + " is not an image's reference: " + why);
  };
  auto [name, digest] = split_once(text, '@');
  const bool by_digest = name.size() < text.size();
  if (by_digest && !is_image_digest(digest)) throw refuse("a digest is sha256: and 64 hex digits");
  Reference reference{.registry = "docker.io", .version = "latest"};
  const auto [first, rest] = split_once(name, '/');
  if (!rest.empty() && (first.find_first_of(".:") != std::string_view::npos || first == "localhost")) {
    if (!policy::Destination::parse(first, 443)) throw refuse("its registry is not a valid host");
    if (first != "index.docker.io" && first != "registry-1.docker.io") reference.registry = lower_case(first);
    name = rest;
  }
  if (const auto [repository, tag] = split_once(name, ':'); repository.size() < name.size()) {
    if (!is_word(lower_case(tag))) throw refuse("its tag is malformed");
    reference.version = tag;
    name = repository;
  }
  if (name.empty() || name.size() > 255 || !std::ranges::all_of(split(name, '/'), is_word))
    throw refuse("a name has lower-case letters, digits, '.', '_' and '-', with '/' between its parts");
  const bool official = reference.registry == "docker.io" && name.find('/') == std::string_view::npos;
  reference.repository = (official ? "library/" : "") + std::string(name);
  if (by_digest) reference.version = digest;
  return reference;
}

}  // namespace airlock::oci
