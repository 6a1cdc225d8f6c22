#pragma once

#include "base/fd.h"

namespace airlock::image {

// A builder's writable disk is the template that it is building, so its root overlay is in memory. A generic
// guest is saved before it has mounted a template, so it can be restored with any. A volume's VM boots as a
// builder does.
enum class GuestRole : std::uint8_t { sandbox, builder, generic, volume };

// Returns an initramfs with the kernel's modules, and this program's embedded agent as /init.
std::string make_initramfs(const fs::path& modules_archive, GuestRole role = GuestRole::sandbox);

}  // namespace airlock::image
