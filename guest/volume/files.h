// The file calls of a volume's VM. Every path and every symbolic link starts at the volume's root, and a
// change is on the disk before its reply.
#pragma once

#include "guest/process_table.h"

namespace airlock::guest::volume {

// Returns false if the request is not a file call. Otherwise the calling thread stays confined to the volume.
bool serve_file_call(Call& call, const Request& request);

// The program is one of this VM's, such as tar. Its working directory is in the volume.
void start_program(const std::shared_ptr<Call>& call, const Request& request, ProcessTable& processes);

}  // namespace airlock::guest::volume
