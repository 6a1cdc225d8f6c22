// Makes a restored guest distinct from other clones of its snapshot, and holds the defaults for its calls.
#pragma once

#include <memory>

#include "guest/accounts.h"
#include "guest/call.h"

namespace airlock::guest {

void send_hello(const Call& call);
void initialize_guest(const Call& call, const Init& init);
void resume_after_pause(const Call& call, const Thaw& thaw);

// The user on whose behalf a call runs.
struct Caller {
  User user;
  std::shared_ptr<const Init> defaults;
  // A program may start in a directory that its user could not enter.
  bool enters_directory_as_root = false;

  // An empty name means the sandbox's default user.
  static Caller named(const std::string& name);

  // Returns the absolute, normalized form of a path in a request.
  [[nodiscard]] fs::path resolve(std::string_view path) const;
};

}  // namespace airlock::guest
