#include "backup/archive_format.h"

#include <boost/json.hpp>

#include "crypto/base64.h"
#include "crypto/digest.h"

namespace airlock::backup {
namespace {

namespace json = boost::json;

constexpr const char* kHostFilesContext = "the host files of a backup";

bool is_plain_name(std::string_view name) {
  return !name.empty() && name.size() <= 255 && !name.starts_with('.') &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") == std::string_view::npos;
}

}  // namespace

Header Header::parse(std::string_view text) {
  try {
    const json::value fields = json::parse(text);
    const auto text_at = [&](const char* name) { return std::string(fields.at(name).as_string()); };
    const auto created_at = parse_rfc3339(text_at("created_at"));
    if (created_at) {
      return {
          text_at("release"),
          *created_at,
          fields.at("database_format").to_number<std::int64_t>(),
          text_at("key_fingerprint"),
          fields.at("storage_key").is_null() ? std::nullopt : std::optional(Secret(text_at("storage_key"))),
          text_at("host_files")};
    }
  } catch (const std::exception& error) {
    throw damaged_backup(fmt::format("its header is malformed: {}", error.what()));
  }
  throw damaged_backup("its header has no valid time");
}

std::string Header::text() const {
  return serialize(
      json::object{{"release", release},
                   {"created_at", format_rfc3339(created_at)},
                   {"database_format", database_format},
                   {"key_fingerprint", key_fingerprint},
                   {"storage_key", storage_key ? json::value(storage_key->reveal()) : json::value()},
                   {"host_files", sealed_host_files}});
}

std::string fingerprint_of(const Sealer& sealer) {
  return hex(sealer.key_for("backup fingerprint").reveal());
}

std::string seal_host_files(const Sealer& sealer, const HostFiles& files) {
  json::object encoded;
  for (const auto& [path, content] : files) encoded[path] = base64_encode(content.reveal());
  return sealer.seal(Secret(serialize(encoded)), kHostFilesContext);
}

HostFiles open_host_files(const Sealer& sealer, std::string_view sealed) {
  boost::system::error_code malformed;
  const json::value encoded = json::parse(sealer.open(sealed, kHostFilesContext).reveal(), malformed);
  if (!encoded.is_object()) throw damaged_backup("its list of host files is malformed");
  HostFiles files;
  for (const auto& file : encoded.get_object()) {
    if (!is_host_path(file.key()))
      throw damaged_backup("it holds the forbidden path " + in_quotes(file.key()));
    const auto content = file.value().is_string() ? base64_decode(file.value().get_string()) : std::nullopt;
    if (!content) throw damaged_backup("its list of host files is malformed");
    files.emplace(file.key(), *content);
  }
  return files;
}

bool is_host_path(std::string_view path) {
  const auto [directory, name] = split_once(path, '/');
  return path == kConfigFile || path == kApiKeyFile ||
         (directory == kAuthoritiesDirectory && is_plain_name(name));
}

bool is_store_path(std::string_view path) {
  if (path == kDatabaseFile || path == kAuditLogFile || path == kGuestAuthorityFile) return true;
  const auto [directory, rest] = split_once(path, '/');
  if (directory == "images" || directory == "volumes") return is_id_text(rest);
  const auto [id, name] = split_once(rest, '/');
  if (!is_id_text(id)) return false;
  if (directory == "snapshots") return is_plain_name(name);
  const bool is_lower_layer = name.starts_with("ro/layer-") && is_plain_name(split_once(name, '/').second);
  return directory == "vms" &&
         (name == "rw/disk" || name == "ro/template" || is_lower_layer || name == "egress");
}

std::string chain_digest(std::string_view previous, std::string_view frame) {
  return sha256(std::string(previous).append(frame));
}

Secret signature_of(const Sealer& sealer, std::string_view digest) {
  return sealer.key_for(std::string("backup signature ").append(digest));
}

Error damaged_backup(std::string_view why) {
  return {ErrorCode::invalid_argument, fmt::format("the backup is damaged: {}", why)};
}

}  // namespace airlock::backup
