// Caches the archives that builds use as input: layers, uploads, and files from another stage. Each tenant's
// are stored separately, and the host never unpacks one.
#pragma once

#include "net/http/body.h"
#include "node/disk/storage.h"

namespace airlock::build {

// The location of an archive, which may not exist yet. It is not evicted while this object is held.
struct CachedArchive {
  fs::path path;
  node::Storage::Pin pin;
};

// Throws if the size is over the limit for an archive.
void require_archive_size(std::uint64_t bytes);

class ArchiveCache {
 public:
  explicit ArchiveCache(node::Storage& storage) : storage_(storage) {}

  // `name` may be any text.
  CachedArchive place(const TenantId& tenant, std::string_view kind, std::string_view name);
  static Task<bool> has(CachedArchive archive);
  // The archive appears atomically.
  Task<> put(CachedArchive archive, http::BodySource body, std::optional<Digest> expected = {});
  // Calls `make` unless the archive exists. Concurrent callers wait, so it is made only once.
  Task<> ensure(CachedArchive archive, std::function<Task<>()> make);
  // Deletes the archive now, unless another caller holds it too.
  Task<> drop(CachedArchive archive);

 private:
  node::Storage& storage_;
  async::KeyedMutex locks_;
};

// A temporary file. The destructor deletes it unless it has been committed.
class TemporaryFile {
 public:
  explicit TemporaryFile(const node::Storage& storage) : path_(storage.temp_dir() / random_id_text()) {}
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile();

  [[nodiscard]] const fs::path& path() const { return path_; }
  // Renames the file into place durably. Blocks.
  void commit_to(const fs::path& target) const;

 private:
  fs::path path_;
};

}  // namespace airlock::build
