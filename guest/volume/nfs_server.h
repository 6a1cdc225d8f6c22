// Serves a volume to one mount, with an instance of the kernel's NFS server.
//
// Each mount has its own instance, because a forked or restored guest has the same NFS identity and session
// as its original. A new instance knows neither, so the guest reopens its files as after a server's reboot.
// There is no grace period, so it cannot reclaim a lock. The instances share one filesystem, in which their
// locks conflict.
//
// The agent does the little that mountd and nfsdcld would do: it fills the kernel's export caches, and says
// that no client is known.
#pragma once

#include "guest/call.h"

namespace airlock::guest::volume {

// Replies once the server accepts connections. When the host disconnects, it stops the server, which releases
// the mount's locks.
void serve_nfs(Call& call, const ServeNfs& request);

}  // namespace airlock::guest::volume
