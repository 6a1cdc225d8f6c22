#include "base/library.h"

#include <dlfcn.h>

#include "base/error.h"

namespace airlock {

Library::Library(const std::string& file, const std::string& package)
    : handle_(::dlopen(file.c_str(), RTLD_NOW)) {
  if (handle_ == nullptr)
    throw Error(Fault::unsupported, std::string(::dlerror()) + "; install the package " + package);
}

void* Library::address_of(const char* name) const {
  void* address = ::dlsym(handle_, name);
  if (address == nullptr)
    throw Error(Fault::unsupported, std::string("a library is too old to have ") + name);
  return address;
}

}  // namespace airlock
