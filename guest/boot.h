// Boots from the initramfs to a usable system, in two stages. The first reads neither disk, so a
// snapshot taken after it serves every template.
#pragma once

#include "guest/drives.h"

namespace airlock::guest {

// Mounts the kernel's filesystems, and configures the link to the host.
Drives start_system();

// Overlays the writable disk on the template, and makes that the root. If the template has systemd, this
// returns in a child process.
void enter_template(const Drives& drives, const MountRoot& map);

// Leaves the disk in a state that a later mount need not recover.
void freeze_writable_disk();

}  // namespace airlock::guest
