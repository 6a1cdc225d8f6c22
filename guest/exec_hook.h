// Prepares the guest for a program just before the program runs, so that it does not matter when the program
// was installed, where, or who runs it. trust/launch.h and swap.h say which programs need that.
//
// The kernel holds each exec until the agent answers (fanotify). The agent always allows it. A file whose
// name is of no interest is then marked as ignored, so it waits only at its first run.
#pragma once

#include "base/fd.h"

namespace airlock::guest {

void open_exec_hook();
// Covers the guest's root filesystem.
void start_exec_hook();

// Also covers the filesystem at that path, until it is unmounted. Only the agent's own process may call this.
void extend_exec_hook(const fs::path& path);

}  // namespace airlock::guest
