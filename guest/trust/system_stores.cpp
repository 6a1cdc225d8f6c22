#include "guest/trust/system_stores.h"

#include <algorithm>
#include <array>

#include "base/guest_paths.h"
#include "guest/trust/java_keystore.h"
#include "guest/trust/program_stores.h"

namespace airlock::guest {
namespace {

// Debian and Alpine, Fedora's old and new places, and SUSE.
constexpr std::array kBundles = {guest_path::kBundle, "/etc/pki/tls/certs/ca-bundle.crt",
                                 "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                                 "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};
// Where Fedora, SUSE and Arch look when they regenerate their bundles. Debian and Alpine read kAuthorities.
constexpr std::array kAnchorDirectories = {"/etc/pki/ca-trust/source/anchors", "/etc/pki/trust/anchors",
                                           "/etc/ca-certificates/trust-source/anchors"};
constexpr std::array kJavaKeystores = {"/etc/ssl/certs/java/cacerts",
                                       "/etc/pki/ca-trust/extracted/java/cacerts"};
constexpr const char* kHashedDirectory = "/etc/ssl/certs";
// src/build/executor/e2b_setup.cpp looks for this line.
constexpr const char* kNoBundle = "# The image has no bundle.\n";

void add_to_bundles(FileEditor& editor, const Authorities& authorities, const std::string& fallback) {
  std::string own;
  for (const char* path : kBundles) {
    editor.attempt([&] {
      if (read_regular_file(path).value_or("").empty()) return;
      editor.append(path, authorities.pem);
      if (own.empty()) own = read_regular_file(path).value_or("");
    });
  }
  editor.attempt([&] {
    if (read_regular_file(guest_path::kBundle).value_or("").empty())
      editor.append(guest_path::kBundle, own.empty() ? kNoBundle + fallback : own);
  });
}

// An OpenSSL that has no default bundle looks a certificate up as HASH.0, HASH.1 and so on.
void add_to_hashed_directory(FileEditor& editor, const Authority& authority) {
  if (authority.subject_hash.empty()) return;
  for (int number = 0;; ++number) {
    const fs::path path =
        fs::path(kHashedDirectory) / (authority.subject_hash + "." + std::to_string(number));
    if (read_regular_file(path) == authority.pem) return;
    if (!fs::exists(fs::symlink_status(path))) return editor.put(path, authority.pem);
  }
}

void add_variable_files(FileEditor& editor, const Variables& variables, const Arguments& own_variables) {
  std::string names;
  std::string assignments;
  std::string exports;
  std::string lines;
  const std::string environment = "\n" + read_regular_file("/etc/environment").value_or("");
  for (const auto& [name, value] : variables) {
    const std::string assignment = std::string(name).append("=").append(value);
    names += " " + name;
    assignments += " " + assignment;
    exports.append(" ").append(name).append("=\"${").append(name).append("-").append(value).append("}\"");
    // PAM would replace a value that the process has.
    if (environment.find("\n" + name + "=") == std::string::npos &&
        std::ranges::count(own_variables, name) == 0)
      lines += assignment + "\n";
  }
  if (names.empty()) return;
  // A temporary change adds no directory or file that a build step might want to create itself.
  const auto add = [&](const char* needed, const char* path, const std::string& text, mode_t mode = 0644) {
    editor.attempt([&] {
      if (!editor.is_temporary() || fs::exists(needed)) editor.append(path, text, mode);
    });
  };
  // For sudo; for su, cron and ssh, through PAM; for a login shell; and for systemd's services.
  add("/etc/sudoers.d", "/etc/sudoers.d/airlock-trust", "Defaults env_keep += \"" + names.substr(1) + "\"\n",
      0440);
  add("/etc/environment", "/etc/environment", lines);
  add("/etc/profile.d", "/etc/profile.d/airlock-trust.sh",
      "[ \"${SSL_CERT_FILE+set}\" ] || export" + exports + "\n");
  add("/etc/systemd/system.conf.d", "/etc/systemd/system.conf.d/airlock-trust.conf",
      "[Manager]\nDefaultEnvironment=" + assignments.substr(1) + "\n");
}

std::vector<fs::path> links_to_authorities() {
  std::vector<fs::path> links;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(kHashedDirectory, missing)) {
    if (entry.is_symlink() && fs::equivalent(entry, guest_path::kAuthorities, missing))
      links.push_back(entry);
  }
  return links;
}

// The operator's certificates may also be the image's own, so they go only as part of a whole copy of the
// file.
void remove_from_bundle(const fs::path& path, const Authorities& authorities) {
  std::string text = read_regular_file(path).value_or("");
  const std::string& copy =
      text.find(authorities.pem) != std::string::npos ? authorities.pem : authorities.certificates[0].pem;
  if (const size_t position = text.find(copy); position != std::string::npos)
    overwrite_file(path, text.erase(position, copy.size()));
}

}  // namespace

void add_to_system_stores(FileEditor& editor, const Authorities& authorities,
                          const std::string& fallback_bundle, const Arguments& own_variables) {
  editor.attempt([&] { editor.put(guest_path::kAuthorities, authorities.pem); });
  for (const fs::path directory : kAnchorDirectories) {
    editor.attempt([&] {
      if (fs::is_directory(directory)) editor.put(directory / "airlock.crt", authorities.pem);
    });
  }
  add_to_bundles(editor, authorities, fallback_bundle);
  for (const Authority& each : authorities.certificates)
    editor.attempt([&] { add_to_hashed_directory(editor, each); });
  editor.attempt([&] { put_firefox_policies(editor, authorities); });
  editor.attempt([&] { add_variable_files(editor, authorities.variables, own_variables); });
}

void remove_links_to_authorities(FileEditor& editor) {
  editor.attempt([] {
    for (const fs::path& link : links_to_authorities()) fs::remove(link);
  });
}

void remove_copies_of_authorities(FileEditor& editor, const Authorities& authorities) {
  for (const char* path : kBundles) editor.attempt([&] { remove_from_bundle(path, authorities); });
  editor.attempt([] {
    // If the step installed this package, its empty directory has just been removed with the certificates.
    if (fs::exists("/usr/sbin/update-ca-certificates"))
      fs::create_directories(fs::path(guest_path::kAuthorities).parent_path());
  });
  for (const char* path : kJavaKeystores) {
    editor.attempt([&] {
      const std::string keystore = read_regular_file(path).value_or("");
      if (const auto smaller = keystore_without(keystore, authorities.certificates[0].der))
        overwrite_file(path, *smaller);
    });
  }
}

}  // namespace airlock::guest
