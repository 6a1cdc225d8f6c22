#include "build/layers/archive_cache.h"

#include <unistd.h>

#include "base/files.h"
#include "crypto/digest.h"

namespace airlock::build {

void require_archive_size(std::uint64_t bytes) {
  if (bytes > std::uint64_t{32} << 30U) throw Error(ErrorCode::too_large, "the archive is over 32 GiB");
}

TemporaryFile::~TemporaryFile() { ::unlink(path_.c_str()); }

void TemporaryFile::commit_to(const fs::path& target) const {
  sync_path(path_);
  fs::rename(path_, target);
  sync_path(target.parent_path());
}

CachedArchive ArchiveCache::place(const TenantId& tenant, std::string_view kind, std::string_view name) {
  const fs::path path = storage_.blobs() / digest_of(fmt::format("{} {} {}", tenant.str(), kind, name)).str();
  return {path, storage_.pin(path)};
}

Task<bool> ArchiveCache::has(CachedArchive archive) {
  co_return co_await async::offload([&] { return touch(archive.path); });
}

Task<> ArchiveCache::put(CachedArchive archive, http::BodySource body, std::optional<Digest> expected) {
  const TemporaryFile temp_file(storage_);
  const Fd file = create_sparse(temp_file.path(), 0, 0444);
  std::string pending;
  std::uint64_t size = 0;
  for (bool more = true; more;) {
    const std::string_view piece = co_await body();
    more = !piece.empty();
    pending += piece;
    if (more && pending.size() < kMiB) continue;
    require_archive_size(size + pending.size());
    co_await async::offload([&] {
      node::require_disk_space(storage_.temp_dir(), "an archive");
      write_at(file, pending, size);
    });
    size += std::exchange(pending, {}).size();
  }
  co_await async::offload_bulk([&] {
    if (expected && digest_of_file(temp_file.path()) != *expected)
      throw Error(ErrorCode::invalid_argument,
                  "the download of the layer sha256:" + expected->str() + " has a different digest");
    temp_file.commit_to(archive.path);
  });
  storage_.note_growth();
}

Task<> ArchiveCache::ensure(CachedArchive archive, std::function<Task<>()> make) {
  const auto lock = co_await locks_.lock(archive.path);
  if (!co_await has(archive)) co_await make();
}

Task<> ArchiveCache::drop(CachedArchive archive) {
  archive.pin.reset();
  if (!storage_.is_pinned(archive.path)) co_await storage_.remove(archive.path);
}

}  // namespace airlock::build
