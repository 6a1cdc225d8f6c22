// The wrapper of runc and crun, through which Docker, BuildKit, containerd and Podman start every container.
// It gives a container's root the authorities for as long as the container exists, and adds the CA variables
// that its processes lack.
#pragma once

#include "base/process.h"

namespace airlock::guest {

// These two judge by the file's name alone.
bool is_container_runtime(const fs::path& program);
// True for Podman and Buildah, which look for a runtime at fixed paths before they search PATH.
bool has_own_runtime_paths(const fs::path& program);

// Call it before either kind of program runs. Docker asks a runtime for its version before it starts a
// container, so the wrapper is in time.
void install_runtime_wrappers(const fs::path& program);

// Returns the runtime's exit status.
int run_container_runtime(const Arguments& argv);

}  // namespace airlock::guest
