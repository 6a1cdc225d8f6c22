// The certificate stores that belong to one program or one user: a JDK's, Chromium's and Firefox's.
#pragma once

#include <sys/types.h>

#include "guest/trust/authorities.h"
#include "guest/trust/file_editor.h"

namespace airlock::guest {

// A program that is about to run. Its paths are as it sees them.
struct Launch {
  fs::path program;
  uid_t uid = 0;
  gid_t gid = 0;
  bool is_in_user_namespace = false;
  // That of the process which runs the program. The program's own is not known yet.
  Variables environment;
};

// Writes guest_path::kFirefoxPolicies, for a Firefox that finds its policies through a variable.
void put_firefox_policies(FileEditor& editor, const Authorities& authorities);

// Judges by the file's name alone.
bool has_own_store(const fs::path& program);

// Call it inside the program's root. It may change the thread's effective user.
void update_own_store(FileEditor& editor, const Authorities& authorities, const Launch& launch);

}  // namespace airlock::guest
