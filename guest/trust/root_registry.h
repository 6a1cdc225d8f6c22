// Registers a root other than the guest's own with the agent. The agent then watches the programs in that
// root (exec_hook.h), and creates the root's journal. Both need the guest's root user, which the runtime of a
// rootless container is not, so any user may ask.
#pragma once

#include "base/fd.h"

namespace airlock::guest {

void start_root_registry();

// The journal belongs to the caller's user.
void register_root(const fs::path& root);

}  // namespace airlock::guest
