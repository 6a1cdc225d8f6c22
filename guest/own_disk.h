// The guest's writable disk, on which a write that the host refuses waits and is tried again.
//
// The host refuses writes while its own disk is full, and while it holds a sandbox back. Firecracker can only
// report that as an I/O error, on which ext4 aborts its journal. So writes go through the kernel's multipath
// target, which queues them while its one path has failed. Reads go straight to the disk, and never wait.
#pragma once

#include "base/fd.h"

namespace airlock::guest {

// Returns the device to mount in place of `disk`.
fs::path queue_failed_writes(const fs::path& disk);

// Starts the thread that retries those writes. A child of fork() needs one of its own.
void keep_retrying_writes();

}  // namespace airlock::guest
