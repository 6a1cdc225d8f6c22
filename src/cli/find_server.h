// The server that a command talks to. Call these before starting any thread.
#pragma once

#include "cli/client.h"
#include "cli/data_dir.h"

namespace airlock::cli {

// The one that AIRLOCK_URL names, unless --data-dir is given. Otherwise the one on the data directory, which
// is started if need be. It never falls back from one to the other.
Client find_server(const Whereabouts& where);

}  // namespace airlock::cli
