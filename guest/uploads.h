// Uploads, which leave the old file or a whole new one.
//
// The content is staged on the file's own filesystem and renamed over it, with its mode, owner and extended
// attributes. A symbolic link's target is replaced, not the link. A file that a rename would part from its
// other names, its mount or its device is written in place, once all of the content has arrived.
#pragma once

#include "guest/identity.h"

namespace airlock::guest {

// What is staged has no name, or one that begins with this.
inline constexpr std::string_view kStagingPrefix = ".airlock-upload-";

void receive_file(Call& call, const Caller& caller, const Write& request);
// Lends the host a directory to unpack an archive in, and then moves what is there to the path.
void stage_directory(Call& call, const Caller& caller, const Path& request);

}  // namespace airlock::guest
