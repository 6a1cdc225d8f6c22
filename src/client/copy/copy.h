// Copying a file or a directory into or out of a sandbox. Paths follow the rules of `docker cp`.
//
// The sandbox chooses the names and the links that come out of it, and may be hostile. So only SafeExtractor
// writes to the local disk. It never writes outside the destination, through a link, or to a place from which
// git, an editor, a coding agent or a shell would run commands. It never sets the setuid or setgid bit. A
// file appears complete or not at all.
//
// Both calls run the event loop until they end, and return the files that they skipped.
#pragma once

#include "client/files.h"
#include "client/reporter.h"
#include "client/workspace/skipped_files.h"

namespace airlock::client {

SkippedFiles copy_into_sandbox(const RemoteFiles& files, const std::string& source,
                               const std::string& destination, Reporter& reporter);
// `included` has the patterns that ProtectedPaths allows.
SkippedFiles copy_from_sandbox(const RemoteFiles& files, const std::string& source,
                               const std::string& destination, const Arguments& included, Reporter& reporter);

}  // namespace airlock::client
