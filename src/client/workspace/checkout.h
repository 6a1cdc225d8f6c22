// Selects the files of a local git repository that go into a sandbox. The repository is only read. Every call
// blocks.
#pragma once

#include <map>
#include <set>

#include "client/reporter.h"
#include "client/workspace/scratch_repository.h"
#include "crypto/digest.h"

namespace airlock::client {

struct WorkspaceOptions {
  std::string directory;
  // Patterns as in .gitignore.
  std::vector<std::string> included;
};

class Checkout {
 public:
  // Reports the files that it leaves out.
  Checkout(WorkspaceOptions options, Reporter& reporter);
  Checkout(const Checkout&) = delete;
  Checkout& operator=(const Checkout&) = delete;

  [[nodiscard]] const fs::path& top() const { return top_; }
  // Maps each path in the repository, including those in submodules, to the local file that has its content.
  [[nodiscard]] const std::map<std::string, fs::path>& files() const { return files_; }
  // A new .git directory, with the current branch's latest commits and the user's name. It has no remotes,
  // hooks or stashes.
  [[nodiscard]] fs::path git_directory() const { return scratch_.git_directory(); }
  [[nodiscard]] Hasher::Algorithm object_format() const;
  // Whether the repository has commits that git_directory() had to omit.
  [[nodiscard]] bool lacks_history() const { return lacks_history_; }
  // The files that are uploaded without their uncommitted changes.
  [[nodiscard]] const std::set<std::string>& committed_only() const { return committed_only_; }
  // The paths in the repository from which git or another program runs commands.
  [[nodiscard]] const std::set<std::string>& protected_paths() const { return protected_paths_; }

 private:
  void collect_files(const std::string& below);
  void add_file(const std::string& below, const std::string& path);
  [[nodiscard]] bool is_excluded_credential(const std::string& path) const;
  void make_git_directory();
  // Returns the reason if the history cannot be included.
  std::optional<std::string> add_history();

  WorkspaceOptions options_;
  fs::path top_;
  ScratchRepository scratch_;
  std::map<std::string, fs::path> files_;
  std::set<std::string> credential_files_;
  std::set<std::string> committed_only_;
  std::set<std::string> protected_paths_;
  bool lacks_history_ = false;
};

}  // namespace airlock::client
