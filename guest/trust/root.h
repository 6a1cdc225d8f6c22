// A directory that programs see as /.
#pragma once

#include <functional>

#include "guest/trust/file_editor.h"

namespace airlock::guest {

inline constexpr const char* kJournalDirectory = "/run/airlock/journals";

class Root {
 public:
  explicit Root(const fs::path& path);

  [[nodiscard]] bool is_guests() const;
  // The record of changes. It is outside the root, and root_registry.h creates it.
  [[nodiscard]] fs::path journal() const;

  // Runs `work` on a thread whose root directory is this one, so that links mean what they mean to its
  // programs. The thread may change its working directory and its effective user.
  void enter(const std::function<void()>& work) const;
  // The same, with an editor that writes to the journal, unless this is the guest's root.
  // Returns the editor's failures.
  std::vector<std::string> edit(const std::function<void(FileEditor&)>& work) const;

 private:
  Fd directory_;
  std::string id_;
};

}  // namespace airlock::guest
