#include "guest/file_info.h"

#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/text.h"

namespace airlock::guest {
namespace {

template <class Account>
std::string name_of(const std::vector<Account>& accounts, uid_t Account::* field, uid_t id) {
  const auto found = std::ranges::find(accounts, id, field);
  return found == accounts.end() ? std::to_string(id) : found->name;
}

std::int64_t unix_nanos(const timespec& time) {
  constexpr std::int64_t kLatestSecond = INT64_MAX / 1'000'000'000 - 1;
  return std::clamp<std::int64_t>(time.tv_sec, -kLatestSecond, kLatestSecond) * 1'000'000'000 + time.tv_nsec;
}

void add_xattrs(Entry& entry, const fs::path& path) {
  for (const std::string& name : xattr_names(path)) {
    if (!name.starts_with("user.")) continue;
    std::array<char, kPageBytes> value;
    const ssize_t size = ::getxattr(path.c_str(), name.c_str(), value.data(), value.size());
    if (size < 0) continue;
    Variable& xattr = *entry.add_xattrs();
    xattr.set_name(name);
    xattr.set_value(value.data(), static_cast<size_t>(size));
  }
}

}  // namespace

std::vector<std::string> xattr_names(const fs::path& path) {
  std::array<char, 2 * kPageBytes> buffer;
  const ssize_t size = ::listxattr(path.c_str(), buffer.data(), buffer.size());
  if (size <= 0) return {};
  const auto names = split({buffer.data(), static_cast<size_t>(size) - 1}, '\0');
  return {names.begin(), names.end()};
}

Entry FileInfoReader::describe(const fs::path& path) const {
  if (auto entry = try_describe(path)) return *std::move(entry);
  // A path below a regular file is reported as not found, like a path below a missing directory.
  throw os_error("find " + in_quotes(path.native()), errno == ENOTDIR ? ENOENT : errno);
}

std::optional<Entry> FileInfoReader::try_describe(const fs::path& path) const {
  struct stat own{};
  if (::lstat(path.c_str(), &own) < 0) return std::nullopt;

  Entry entry;
  entry.set_path(path.native());
  entry.set_mode(own.st_mode);
  entry.set_size(static_cast<std::uint64_t>(own.st_size));
  entry.set_owner(name_of(users_, &User::uid, own.st_uid));
  entry.set_group(name_of(groups_, &Group::gid, own.st_gid));
  entry.set_uid(own.st_uid);
  entry.set_gid(own.st_gid);
  entry.set_modified_unix_nanos(unix_nanos(own.st_mtim));
  entry.set_accessed_unix_nanos(unix_nanos(own.st_atim));
  entry.set_changed_unix_nanos(unix_nanos(own.st_ctim));
  if (S_ISLNK(own.st_mode)) {
    struct stat target{};
    std::error_code ignored;
    const bool leads_somewhere = ::stat(path.c_str(), &target) == 0;
    if (leads_somewhere) entry.set_mode(target.st_mode);
    entry.set_link_target(
        (leads_somewhere ? fs::canonical(path, ignored) : fs::read_symlink(path, ignored)).native());
  }
  add_xattrs(entry, path);
  return entry;
}

}  // namespace airlock::guest
