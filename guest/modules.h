// The kernel's modules, which come in the initramfs and never from a template.
#pragma once

#include <map>
#include <string>

namespace airlock::guest {

using Modules = std::map<std::string, std::string>;

// Loads those that every guest needs, and returns the rest, which containers need.
Modules load_boot_modules();

// Has the kernel run this program when it first misses a module, which then calls load_offered_modules().
void offer_modules(const Modules& modules);
void load_offered_modules(std::string_view missed);

}  // namespace airlock::guest
