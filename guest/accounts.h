// Users and groups. They are read from the guest's own files on each use, because its programs may add to
// them.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace airlock::guest {

struct User {
  std::string name;
  uid_t uid = 0;
  gid_t gid = 0;
  std::string home;
};

struct Group {
  std::string name;
  gid_t gid = 0;
  std::vector<std::string> members;
};

// For a thread whose root is a volume, where /etc is a user's data. The thread then finds no accounts.
void ignore_account_files();

std::vector<User> read_users();
std::vector<Group> read_groups();

// Finds a user by name or by number. A number need not be in /etc/passwd. A group after a colon replaces the
// user's own.
User find_user(const std::string& name);

// The user's primary group, and every group that lists the user.
std::vector<gid_t> groups_of(const User& user);

}  // namespace airlock::guest
