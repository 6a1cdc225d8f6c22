// Lets swapon use a file of the guest's root filesystem. The kernel cannot swap to a file on an overlay, and
// that root is one. So while a swap file is in use, the file beneath the overlay is mounted over it.
//
// A wrapper on PATH does this for any swapon, also for BusyBox's, whose file has another name. The exec hook
// does it for a swapon that is called by its path, as systemd calls it.
#pragma once

#include "base/process.h"

namespace airlock::guest {

// True for swapon and swapoff. Judges by the file's name alone.
bool is_swap_program(const fs::path& program);

// The wrapper. Returns the command's exit status.
int run_swap_command(const Arguments& argv);

// Call it while the process waits in execve() to run `program`.
void prepare_swap_at_launch(pid_t pid, const fs::path& program);

}  // namespace airlock::guest
