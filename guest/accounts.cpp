#include "guest/accounts.h"

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace airlock::guest {
namespace {

thread_local bool ignores_account_files = false;

// A static program has no name service, so it reads the files itself.
template <class Visit>
void for_each_record(const char* path, size_t field_count, Visit visit) {
  if (ignores_account_files) return;
  const std::string content = read_file_if_present(path).value_or("");
  for (const std::string_view line : split(content, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() != field_count) continue;
    if (const auto id = parse_number<uid_t>(fields[2])) visit(*id, fields);
  }
}

}  // namespace

void ignore_account_files() { ignores_account_files = true; }

std::vector<User> read_users() {
  std::vector<User> users;
  for_each_record("/etc/passwd", 7, [&](uid_t uid, const auto& fields) {
    users.push_back(
        {std::string(fields[0]), uid, parse_number<gid_t>(fields[3]).value_or(uid), std::string(fields[5])});
  });
  return users;
}

std::vector<Group> read_groups() {
  std::vector<Group> groups;
  for_each_record("/etc/group", 4, [&](gid_t gid, const auto& fields) {
    const auto members = split(fields[3], ',');
    groups.push_back({std::string(fields[0]), gid, {members.begin(), members.end()}});
  });
  return groups;
}

User find_user(const std::string& name) {
  if (const auto [first, group] = split_once(name, ':'); !group.empty()) {
    User user = find_user(std::string(first));
    auto gid = group == "root" ? std::optional<gid_t>(0) : parse_number<gid_t>(group);
    for (const Group& each : read_groups()) {
      if (each.name == group) gid = each.gid;
    }
    if (!gid || *gid == static_cast<gid_t>(-1))
      throw Error(ErrorCode::unauthenticated, "the sandbox has no group " + in_quotes(group));
    user.gid = *gid;
    return user;
  }
  const auto number = parse_number<uid_t>(name);
  for (User& user : read_users()) {
    if (user.name == name || user.uid == number) return std::move(user);
  }
  if (name == "root") return {name, 0, 0, "/"};
  // setresuid reads -1 as "unchanged", so that number is refused. Docker gives a bare uid root's group, and
  // images rely on that.
  if (number && *number != static_cast<uid_t>(-1)) return {name, *number, 0, "/"};
  throw Error(ErrorCode::unauthenticated, "the sandbox has no user " + in_quotes(name));
}

std::vector<gid_t> groups_of(const User& user) {
  std::vector<gid_t> gids = {user.gid};
  for (const Group& group : read_groups()) {
    if (std::ranges::count(group.members, user.name) > 0) gids.push_back(group.gid);
  }
  return gids;
}

}  // namespace airlock::guest
