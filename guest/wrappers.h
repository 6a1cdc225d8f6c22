// A wrapper is a link to the agent that comes before another program on PATH. The agent, run under that name,
// prepares what the program needs and then runs it.
#pragma once

#include "base/process.h"

namespace airlock::guest {

// Returns the wrapper's path. Does nothing if the guest has its own file there.
fs::path install_wrapper(const std::string& name);

// The program that a wrapper of that name hides, if it is installed.
std::optional<fs::path> find_wrapped_program(const fs::path& name);
// Replaces argv[0] with that program, or throws.
Arguments wrapped_command(Arguments argv);

// Runs the command, passes signals on to it, and returns its exit status as a shell would report it.
int run_in_foreground(const Arguments& argv);

}  // namespace airlock::guest
