// What the agent's program does when it is not the guest's first process.
//
//   swapon, swapoff, runc, crun      as the wrapper of that name
//   modprobe, /proc/PID/exe          as the modprobe of an image that has none, and as the kernel's
//   add-authorities ROOT [NAME...]   makes the programs under that directory trust the gateway
//   remove-authorities ROOT          undoes that, for any root but the guest's own
#pragma once

#include "base/process.h"

namespace airlock::guest {

// Returns the exit status.
int run_command(const Arguments& argv);

}  // namespace airlock::guest
