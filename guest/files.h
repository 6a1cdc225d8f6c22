// The calls on files. They run as root; the caller decides where relative paths start and who owns what is
// made.
#pragma once

#include "guest/identity.h"

namespace airlock::guest {

void stat_path(const Call& call, const Caller& caller, const Path& request);
void make_directory(const Call& call, const Caller& caller, const Path& request);
void move_path(const Call& call, const Caller& caller, const Move& request);
void list_directory(const Call& call, const Caller& caller, const List& request);
void remove_path(const Call& call, const Caller& caller, const Path& request);
void send_file(const Call& call, const Caller& caller, const Read& request);

void send_entry(const Call& call, Entry entry);
// With any that are missing above it.
void make_directories(const fs::path& path, const User& owner);
// False in /proc and the like.
bool sizes_are_true(const Fd& file);
// Throws unless the path leads to a directory.
void require_directory(const fs::path& path);

}  // namespace airlock::guest
