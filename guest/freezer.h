// Freezes the guest's processes across a pause, so that none runs with an outdated clock or with the same
// random numbers as a clone. It uses the cgroup freezer, which a process cannot catch or ignore.
#pragma once

#include <mutex>

#include "guest/call.h"

namespace airlock::guest {

// Both are idempotent. A freeze whose call the host has abandoned does nothing, because its thaw may already
// have arrived.
void freeze_processes(const Call& call);
// A process freezes only once its system call has returned. This waits for that, or for a thaw.
void await_frozen_processes();
void thaw_processes();

// Waits until the guest is thawed. No freeze happens while the lock is held, so a process started under it
// cannot escape a freeze.
std::unique_lock<std::mutex> while_thawed();

}  // namespace airlock::guest
