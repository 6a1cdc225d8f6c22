#include "client/workspace/index_entries.h"

#include <sys/stat.h>

#include "base/text.h"

namespace airlock::client {

void IndexEntries::begin_file(const std::string& name, mode_t mode, std::uint64_t size) {
  end_file();
  if (name.starts_with(".git/")) return;
  const char* git_mode = S_ISLNK(mode) ? "120000" : (mode & S_IXUSR) != 0 ? "100755" : "100644";
  current_.emplace(Blob{name, git_mode, Hasher(object_format_)});
  add_content(fmt::format("blob {}{}", size, '\0'));
}

void IndexEntries::add_content(std::string_view bytes) {
  if (current_) current_->hash.add(bytes);
}

std::string IndexEntries::finish() {
  end_file();
  return std::move(entries_);
}

void IndexEntries::end_file() {
  if (!current_) return;
  entries_ += fmt::format("{} {}\t{}{}", current_->mode, hex(current_->hash.finish()), current_->name, '\0');
  current_.reset();
}

}  // namespace airlock::client
