// A shared library that is loaded at its first use. Each sandbox's gateway is this same program, and would
// otherwise pay in memory for what only a cluster needs.
#pragma once

#include <string>

namespace airlock {

class Library {
 public:
  // It stays loaded. `package` is what an error tells the user to install.
  Library(const std::string& file, const std::string& package);

  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

 private:
  void* address_of(const char* name) const;

  void* handle_;
};

}  // namespace airlock

// Declares a member with the name and type of that function, in a struct that has a Library called `library`.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define AIRLOCK_IMPORT(name) decltype(&::name) name = library.find<decltype(::name)>(#name)
