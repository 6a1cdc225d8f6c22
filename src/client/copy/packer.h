// Packs local files into a tar stream, which is produced as it is read. Links are never followed. Reading the
// files blocks.
#pragma once

#include <deque>

#include "base/fd.h"
#include "client/progress.h"
#include "net/http/body.h"

struct archive;

namespace airlock::client {

// Sees the content of files and the targets of symbolic links, exactly as they are packed. It does not see
// directories, or the further names of a file that has hard links.
class PackObserver {
 public:
  PackObserver() = default;
  PackObserver(const PackObserver&) = delete;
  PackObserver& operator=(const PackObserver&) = delete;
  virtual ~PackObserver() = default;

  virtual void begin_file(const std::string& name, mode_t mode, std::uint64_t size) = 0;
  virtual void add_content(std::string_view bytes) = 0;
};

class Packer {
 public:
  explicit Packer(PackObserver* observer = nullptr);
  Packer(const Packer&) = delete;
  Packer& operator=(const Packer&) = delete;

  // For a directory, adds only the directory and not its content.
  void add(fs::path path, std::string name);
  // Returns the names of the files that cannot be copied: sockets, pipes and devices.
  std::vector<std::string> add_tree(const fs::path& path, const std::string& name);

  http::BodySource body(Progress& progress);

 private:
  struct WriterDeleter {
    void operator()(archive* writer) const;
  };

  void begin_entry(const fs::path& path, const std::string& name);
  void continue_file();
  void check_result(std::int64_t result) const;

  PackObserver* observer_;
  std::deque<std::pair<fs::path, std::string>> queue_;
  // The first name of each file that has hard links, by device and inode.
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::string> first_names_;
  fs::path path_;
  Fd file_;
  std::uint64_t unread_ = 0;
  bool closed_ = false;
  std::string output_;
  std::unique_ptr<archive, WriterDeleter> writer_;
};

}  // namespace airlock::client
