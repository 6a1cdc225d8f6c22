#include "client/copy/packer.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/text.h"

namespace airlock::client {

void Packer::WriterDeleter::operator()(archive* writer) const {
  // Otherwise libarchive would first pad an unfinished file with zeros.
  archive_write_fail(writer);
  archive_write_free(writer);
}

Packer::Packer(PackObserver* observer) : observer_(observer), writer_(archive_write_new()) {
  const auto append = [](archive* /*writer*/, void* output, const void* bytes, size_t size) {
    static_cast<std::string*>(output)->append(static_cast<const char*>(bytes), size);
    return static_cast<la_ssize_t>(size);
  };
  // GNU's format stores names as bytes, whatever the locale.
  check_result(archive_write_set_format_gnutar(writer_.get()));
  check_result(archive_write_open(writer_.get(), &output_, nullptr, append, nullptr));
}

void Packer::add(fs::path path, std::string name) { queue_.emplace_back(std::move(path), std::move(name)); }

std::vector<std::string> Packer::add_tree(const fs::path& path, const std::string& name) {
  const fs::file_status status = fs::symlink_status(path);
  if (fs::is_other(status)) return {name};
  // The destination directory keeps its own mode.
  if (name != ".") add(path, name);
  std::vector<std::string> unsupported;
  if (!fs::is_directory(status)) return unsupported;
  std::error_code error;
  const fs::directory_iterator entries(path, error);
  if (error) throw os_error("list " + in_quotes(path.native()), error.value());
  for (const auto& entry : entries)
    std::ranges::move(add_tree(entry.path(), name / entry.path().filename()),
                      std::back_inserter(unsupported));
  return unsupported;
}

void Packer::check_result(std::int64_t result) const {
  const char* why = archive_error_string(writer_.get());
  if (result < 0)
    throw Error(ErrorCode::internal,
                "cannot pack " + in_quotes(path_.native()) + ": " + (why == nullptr ? "" : why));
}

void Packer::begin_entry(const fs::path& path, const std::string& name) {
  path_ = path;
  struct stat status{};
  check(::lstat(path.c_str(), &status), "read " + in_quotes(path.native()));
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                            archive_entry_free);
  archive_entry_set_pathname(entry.get(), name.c_str());
  archive_entry_set_mode(entry.get(), status.st_mode & (S_IFMT | ACCESSPERMS | S_ISVTX));
  archive_entry_set_mtime(entry.get(), status.st_mtime, 0);
  if (S_ISLNK(status.st_mode)) {
    const std::string target = fs::read_symlink(path);
    archive_entry_set_symlink(entry.get(), target.c_str());
    if (observer_ != nullptr) {
      observer_->begin_file(name, status.st_mode, target.size());
      observer_->add_content(target);
    }
  }
  if (S_ISREG(status.st_mode)) {
    const std::string& first =
        status.st_nlink > 1 ? first_names_.try_emplace({status.st_dev, status.st_ino}, name).first->second
                            : name;
    if (first != name) {
      archive_entry_set_hardlink(entry.get(), first.c_str());
    } else {
      file_ = Fd::open(path, O_RDONLY | O_NOFOLLOW);
      unread_ = static_cast<std::uint64_t>(status.st_size);
      archive_entry_set_size(entry.get(), status.st_size);
      if (observer_ != nullptr) observer_->begin_file(name, status.st_mode, unread_);
    }
  }
  check_result(archive_write_header(writer_.get(), entry.get()));
}

void Packer::continue_file() {
  std::string buffer(std::min(unread_, kMiB / 4), '\0');
  const size_t size = read_some(file_.get(), buffer, "read " + in_quotes(path_.native()));
  if (size == 0) throw Error(ErrorCode::conflict, in_quotes(path_.native()) + " shrank while it was read");
  check_result(archive_write_data(writer_.get(), buffer.data(), size));
  if (observer_ != nullptr) observer_->add_content({buffer.data(), size});
  unread_ -= size;
}

http::BodySource Packer::body(Progress& progress) {
  return [this, &progress]() -> Task<std::string_view> {
    output_.clear();
    while (output_.size() < kMiB / 4 && !closed_) {
      if (unread_ > 0) {
        continue_file();
      } else if (!queue_.empty()) {
        begin_entry(queue_.front().first, queue_.front().second);
        queue_.pop_front();
      } else {
        check_result(archive_write_close(writer_.get()));
        closed_ = true;
      }
    }
    progress.add_bytes(output_.size());
    co_return output_;
  };
}

}  // namespace airlock::client
