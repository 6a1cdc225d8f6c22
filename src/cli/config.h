// The settings of `serve` and `node` come from its flags, else from AIRLOCK_* variables, else from a TOML
// file. The flags define them: a key or a variable is turned into its flag, and so is checked in the same
// way.
#pragma once

#include "cli/commands.h"

namespace airlock::cli {

// `flags` is the command line after the command. Without a file, that in the data directory is read if it is
// there.
ServeOptions settle_options(const DataDir& data, const std::string& file, const Arguments& flags,
                            Role role = Role::server);

}  // namespace airlock::cli
