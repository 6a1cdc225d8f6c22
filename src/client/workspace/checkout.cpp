#include "client/workspace/checkout.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "client/workspace/credential_files.h"
#include "client/workspace/patterns.h"
#include "client/workspace/protected_paths.h"

namespace airlock::client {
namespace {

constexpr const char* kHistoryDepth = "--depth=200";

fs::path repository_root(const std::string& directory) {
  if (!fs::is_directory(directory))
    throw Error(ErrorCode::invalid_argument, "--workspace: " + in_quotes(directory) + " is not a directory");
  fs::path top;
  try {
    top = without_newline(git(directory, {"rev-parse", "--show-toplevel"}));
  } catch (const Error& error) {
    throw Error(error.code(),
                fmt::format("--workspace takes a git repository, which `git init` makes; {}", error.what()));
  }
  if (!fs::equivalent(top, directory)) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("--workspace takes a whole repository, and {} is a part of {}",
                            in_quotes(directory), in_quotes(top.native())));
  }
  return fs::canonical(top);
}

std::string listed_paths(const std::set<std::string>& paths) {
  return printable(fmt::to_string(fmt::join(paths, ", ")), SIZE_MAX);
}

}  // namespace

Checkout::Checkout(WorkspaceOptions options, Reporter& reporter)
    : options_(std::move(options)), top_(repository_root(options_.directory)) {
  collect_files("");
  if (!credential_files_.empty())
    reporter.notice("left out what looks like credentials, unless --include names it: " +
                    listed_paths(credential_files_));
  if (!committed_only_.empty())
    reporter.notice(
        "left out the uncommitted changes, which look like credentials, unless --include names it: " +
        listed_paths(committed_only_));
  make_git_directory();
  if (!try_git(top_, {"rev-parse", "--verify", "--quiet", "HEAD"})) return;
  if (const auto problem = add_history()) {
    reporter.notice("left out the history: " + *problem);
    make_git_directory();
    lacks_history_ = true;
  }
}

Hasher::Algorithm Checkout::object_format() const {
  const bool is_sha256 = without_newline(scratch_.run({"rev-parse", "--show-object-format"})) == "sha256";
  return is_sha256 ? Hasher::Algorithm::sha256 : Hasher::Algorithm::sha1;
}

bool Checkout::is_excluded_credential(const std::string& path) const {
  return has_credential_name(path) && !matches_any(options_.included, path);
}

void Checkout::collect_files(const std::string& below) {
  const fs::path repository = top_ / below;
  for (const fs::path& source : find_protected_paths(repository)) {
    const fs::path inside = source.lexically_relative(top_);
    if (!inside.empty() && *inside.begin() != ".." && *inside.begin() != ".git")
      protected_paths_.insert(inside);
  }
  std::string listed = git(repository, {"ls-files", "-z", "--cached", "--others", "--exclude-standard"});
  for (const std::string& pattern : options_.included)
    listed += git(repository, {"ls-files", "-z", "--others", "--ignored", "--exclude=" + pattern});
  // The index may list a file in a directory that has since been replaced by a link.
  std::set<fs::path> real_directories;
  const auto is_real = [&](const fs::path& directory) {
    if (!real_directories.contains(directory) && fs::canonical(directory) != directory) return false;
    real_directories.insert(directory);
    return true;
  };
  for (const std::string& name : split_at_nul(listed)) {
    const std::string path = below + name.substr(0, name.find_last_not_of('/') + 1);
    const fs::path place = top_ / path;
    std::error_code absent;
    const fs::file_status status = fs::symlink_status(place, absent);
    if (!fs::exists(status) || !is_real(place.parent_path())) continue;
    if (fs::is_directory(status)) {
      if (fs::exists(place / ".git")) collect_files(path + "/");
    } else if (is_excluded_credential(path)) {
      credential_files_.insert(path);
    } else if (fs::is_regular_file(status) || fs::is_symlink(status)) {
      add_file(below, path);
      // The directory is a bare repository, such as a test fixture.
      if (place.filename() == "HEAD" && fs::path(path).has_parent_path())
        protected_paths_.insert(fs::path(path).parent_path());
    }
  }
}

void Checkout::add_file(const std::string& below, const std::string& path) {
  const fs::path place = top_ / path;
  std::optional<std::string> committed;
  const auto read_committed = [&] {
    return committed = try_git(top_ / below, {"cat-file", "blob", "HEAD:" + path.substr(below.size())});
  };
  if (fs::is_symlink(place) || matches_any(options_.included, path) ||
      !holds_uncommitted_credential(top_, path, read_committed)) {
    files_[path] = place;
  } else if (!committed) {
    credential_files_.insert(path);
  } else if (committed_only_.insert(path).second) {
    const fs::path copy = files_[path] = scratch_.path() / std::to_string(committed_only_.size());
    replace_file(copy, *committed, static_cast<mode_t>(fs::status(place).permissions()));
  }
}

void Checkout::make_git_directory() {
  scratch_.initialize(
      top_, without_newline(try_git(top_, {"symbolic-ref", "--quiet", "--short", "HEAD"}).value_or("main")));
  for (const auto& [key, fallback] : {std::pair{"user.name", "Airlock"}, {"user.email", "airlock@localhost"}})
    scratch_.run({"config", "--", key, without_newline(try_git(top_, {"config", key}).value_or(fallback))});
}

std::optional<std::string> Checkout::add_history() {
  try {
    scratch_.run({"-c", "protocol.file.allow=always", "fetch", "--quiet", "--no-tags", "--keep",
                  "--update-shallow", kHistoryDepth, top_, "HEAD"});
    scratch_.run({"update-ref", "HEAD", "FETCH_HEAD"});
    scratch_.run({"read-tree", "HEAD"});
    fs::remove(git_directory() / "FETCH_HEAD");
    std::set<std::string> found;
    for (const std::string& path :
         split_at_nul(scratch_.run({"log", "-z", "--format=", "--name-only", "--no-renames",
                                    "--no-show-signature", "--root", "--diff-merges=separate"}))) {
      if (is_excluded_credential(path)) found.insert(path);
    }
    return found.empty() ? std::nullopt : std::optional("it holds " + listed_paths(found));
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace airlock::client
