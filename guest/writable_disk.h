// The guest's writable disk, on which a write that the host refuses is queued and retried.
//
// The host refuses writes while its own disk is full, and while it holds a sandbox's writes. Firecracker can
// report that only as an I/O error, on which ext4 aborts its journal. Writes therefore go through the
// kernel's multipath target, which queues them while its single path has failed. Reads go straight to the
// disk, and never wait.
#pragma once

#include "base/fd.h"

namespace airlock::guest {

// A link to the device that queue_failed_writes() makes, which is mounted in place of `disk`.
inline constexpr const char* kWritableDisk = "/dev/mapper/airlock-disk";

void queue_failed_writes(const fs::path& disk);

// Starts the thread that retries those writes. A child of fork() needs its own.
void keep_retrying_writes();

}  // namespace airlock::guest
