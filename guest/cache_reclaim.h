// Drops an idle guest's clean file cache, so that the balloon returns that memory to the host. The host
// caches the same blocks itself, and holds a template's only once for all its guests.
//
// Reading them again takes time, so a guest that keeps refilling its cache must be idle for twice as long
// before each drop. Pages that a running program has mapped are never dropped.
#pragma once

namespace airlock::guest {

// Starts the thread. It does nothing until enable_cache_reclaim().
void start_cache_reclaim();

// Call this before each snapshot. The cache that a guest is restored with is shared with other guests and
// costs the host nothing, so it is dropped only once the guest has added as much again.
void note_cache_for_snapshot();
// Call this after each restore of a sandbox.
void enable_cache_reclaim();

}  // namespace airlock::guest
