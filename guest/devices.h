// The device nodes and modes that udev would set up. A guest runs no udev.
#pragma once

#include "base/fd.h"

namespace airlock::guest {

// Call this once the modules are mounted. Opening a node whose module is not loaded yet loads that module.
void set_up_devices(const fs::path& module_tree);

}  // namespace airlock::guest
