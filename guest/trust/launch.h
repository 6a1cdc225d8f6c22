// What a program needs at the moment when it is run, so that it or its containers trust the gateway.
#pragma once

#include "base/fd.h"

namespace airlock::guest {

// True for a JDK, a browser, and a container runtime or engine. Judges by the file's name alone.
bool needs_trust_at_launch(const fs::path& program);

// `process` is the directory in /proc of the process that is about to run `program`.
void prepare_trust_at_launch(const fs::path& process, const fs::path& program);

}  // namespace airlock::guest
