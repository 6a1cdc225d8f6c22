// A reference to an image in a registry, parsed as Docker parses it.
#pragma once

#include <optional>
#include <string>

namespace airlock::oci {

// This host's architecture, as images name it.
#ifdef __x86_64__
inline constexpr const char* kArchitecture = "amd64";
#else
inline constexpr const char* kArchitecture = "arm64";
#endif

// The user name with which Docker marks a login whose password is an OAuth refresh token.
inline constexpr const char* kIdentityTokenUser = "<token>";

struct Reference {
  // Includes the port, if there is one. Docker Hub is "docker.io".
  std::string registry;
  std::string repository;
  // A digest if one was given, else a tag.
  std::string version;

  static Reference parse(std::string_view text);
};

// The Airlock template that an image's name stands for, if any. Such an image is not pulled.
std::optional<std::string> template_named_by_image(std::string_view image);

// The template that a create from an image uses. `identity` must differ between any two images.
std::string template_name_for(std::string_view label, std::string_view identity);
std::string template_name_for(const Reference& image);

// Whether the text is "sha256:" followed by 64 hex digits.
bool is_image_digest(std::string_view text);

}  // namespace airlock::oci
