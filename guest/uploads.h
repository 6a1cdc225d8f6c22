// Atomic uploads: a failed upload leaves the old file unchanged.
//
// The content is staged on the target's filesystem and renamed over the target, keeping its mode, owner and
// extended attributes. For a symbolic link, the target is replaced, not the link. A file that is a device, a
// mount point or one of several hard links is written in place, once all of the content has arrived.
#pragma once

#include "guest/identity.h"

namespace airlock::guest {

// A staged file is unnamed, or has a name with this prefix.
inline constexpr std::string_view kStagingPrefix = ".airlock-upload-";

void receive_file(Call& call, const Caller& caller, const Write& request);
// Gives the host a temporary directory to unpack an archive in, and then moves its contents to the path
// with the permissions of `mover`. The caller sends the last reply.
void stage_directory(Call& call, const Caller& caller, const Path& request, const User& mover);

// Gives an unnamed file that name, replacing any existing file.
void link_over(const Fd& file, const fs::path& path);

}  // namespace airlock::guest
