#include "node/snapshot/memory_diff.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/files.h"
#include "base/scope_guard.h"
#include "node/vm/vm_files.h"
#include "vmm/vmm.h"

namespace airlock::node {
namespace {

std::vector<Extent> read_pages(const fs::path& path) {
  const std::string bytes = read_file(path);
  std::vector<Extent> extents(bytes.size() / sizeof(Extent));
  if (!extents.empty()) std::memcpy(extents.data(), bytes.data(), extents.size() * sizeof(Extent));
  return extents;
}

// Returns the parts of `all` that `taken` does not cover. Both are sorted.
std::vector<Extent> without(const std::vector<Extent>& all, const std::vector<Extent>& taken) {
  std::vector<Extent> rest;
  for (auto [at, end] : all) {
    for (auto next = std::ranges::upper_bound(taken, at, {}, &Extent::end);
         next != taken.end() && next->begin < end; ++next) {
      if (at < next->begin) rest.push_back({at, next->begin});
      at = next->end;
    }
    if (at < end) rest.push_back({at, end});
  }
  return rest;
}

// Visits the range in chunks that are aligned to the same addresses in every snapshot.
void for_each_piece(const Fd& file, std::uint64_t offset, Extent range,
                    const std::function<void(std::uint64_t address, std::string_view bytes)>& visit) {
  constexpr std::uint64_t kPieceBytes = kMiB / 4;
  std::string buffer;
  for (std::uint64_t at = range.begin; at < range.end; at += buffer.size()) {
    buffer.resize(std::min(range.end - at, kPieceBytes - at % kPieceBytes));
    read_at(file, buffer, offset + (at - range.begin));
    visit(at, buffer);
  }
}

// Splits whole pages into runs that are all zero pages or have none.
void for_each_run(std::string_view bytes,
                  const std::function<void(size_t at, std::string_view run, bool is_zero)>& visit) {
  const auto is_zero_at = [&](size_t at) { return is_zero_page(bytes.substr(at, kPageBytes)); };
  for (size_t begin = 0, end = 0; begin < bytes.size(); begin = end) {
    const bool is_zero = is_zero_at(begin);
    for (end = begin + kPageBytes; end < bytes.size() && is_zero_at(end) == is_zero;) end += kPageBytes;
    visit(begin, bytes.substr(begin, end - begin), is_zero);
  }
}

// Another snapshot's memory, used as a source of reflinks. The bytes are compared first, so that snapshot
// need not be trusted.
class ReflinkSource {
 public:
  explicit ReflinkSource(const fs::path& directory) {
    if (directory.empty()) return;
    try {
      for (std::uint64_t offset = 0; const Extent& extent : read_pages(directory / stored::kPages))
        offsets_[extent.begin] = std::exchange(offset, offset + (extent.end - extent.begin));
      file_ = Fd::open(directory / stored::kMemory, O_RDONLY);
    } catch (const Error&) {
      offsets_.clear();
    }
  }

  bool share(std::uint64_t address, std::string_view bytes, const Fd& to, std::uint64_t offset) {
    // Below this size, a reflink costs more than it saves.
    constexpr size_t kMinBytes = size_t{32} * 1024;
    const auto next = offsets_.upper_bound(address);
    if (bytes.size() < kMinBytes || next == offsets_.begin()) return false;
    const auto found = std::prev(next);
    const std::uint64_t from = found->second + (address - found->first);
    source_bytes_.resize(bytes.size());
    if (::pread(file_.get(), source_bytes_.data(), bytes.size(), static_cast<off_t>(from)) !=
            std::ssize(bytes) ||
        source_bytes_ != bytes)
      return false;
    const file_clone_range range{file_.get(), from, bytes.size(), offset};
    if (::ioctl(to.get(), FICLONERANGE, &range) == 0) return true;
    offsets_.clear();
    return false;
  }

 private:
  Fd file_;
  // Maps the memory address of each range to its offset in the file.
  std::map<std::uint64_t, std::uint64_t> offsets_;
  std::string source_bytes_;
};

}  // namespace

void pack_memory(const fs::path& vm_directory, const fs::path& snapshot_directory, const fs::path& earlier) {
  const Fd saved = Fd::open(vm_directory / vmm::file::kSavedMemory, O_RDONLY);
  const Fd restored = Fd::open(vm_directory / vmm::file::kMemory, O_RDONLY);
  const std::vector<Extent> written = data_extents(saved);
  if (size_of(saved) != size_of(restored))
    throw Error(ErrorCode::internal, "the memory that the VMM saved has the wrong size");
  // Read-ahead would fill holes with cached zeros, which some filesystems then report as data.
  ::posix_fadvise(saved.get(), 0, 0, POSIX_FADV_RANDOM);
  std::map<Extent, const Fd*> sources;
  for (const Extent& extent : written) sources[extent] = &saved;
  for (const Extent& extent : without(read_pages(vm_directory / stored::kPages), written))
    sources[extent] = &restored;

  const Fd packed = create_sparse(snapshot_directory / stored::kMemory, 0, 0444);
  std::vector<Extent> pages;
  ReflinkSource reflink_source(earlier);
  std::uint64_t offset = 0;
  const auto add = [&](std::uint64_t address, std::string_view bytes, bool is_zero) {
    if (!is_zero && !reflink_source.share(address, bytes, packed, offset)) write_at(packed, bytes, offset);
    offset += bytes.size();
    if (pages.empty() || pages.back().end != address) pages.push_back({address, address});
    pages.back().end += bytes.size();
  };
  // Memory that the guest has freed reads as zeros. It is left out where the base is a hole, and is otherwise
  // stored as a hole.
  const Fd base = Fd::open(vm_directory / stored::kBase, O_RDONLY);
  const std::vector<Extent> base_data = data_extents(base);
  for (const auto& [extent, source] : sources) {
    for_each_piece(*source, extent.begin, extent, [&](std::uint64_t piece_address, std::string_view piece) {
      for_each_run(piece, [&](size_t at, std::string_view run, bool is_zero) {
        const std::uint64_t address = piece_address + at;
        if (!is_zero) return add(address, run, false);
        const std::vector<Extent> whole = {{address, address + run.size()}};
        for (const Extent& overlap : without(whole, without(whole, base_data)))
          add(overlap.begin, run.substr(0, overlap.end - overlap.begin), true);
      });
    });
  }
  check(::ftruncate(packed.get(), static_cast<off_t>(offset)), "write to disk");
  write_at(create_sparse(snapshot_directory / stored::kPages, 0, 0444),
           {reinterpret_cast<const char*>(pages.data()), pages.size() * sizeof(Extent)}, 0);
}

void unpack_memory(const fs::path& snapshot_directory, const fs::path& flat) {
  // A reflink copies nothing, but leaves the guest to read each page from the disk when it first needs it.
  // The kernel's own pages, which it needs at once, are mostly in short ranges.
  constexpr std::uint64_t kMinClonedBytes = 4 * kMiB;
  const Fd output = copy_sparse(snapshot_directory / stored::kBase, flat, 0444);
  const Fd packed = Fd::open(snapshot_directory / stored::kMemory, O_RDONLY);
  for (std::uint64_t offset = 0; const Extent& extent : read_pages(snapshot_directory / stored::kPages)) {
    const file_clone_range range{packed.get(), offset, extent.end - extent.begin, extent.begin};
    if (range.src_length < kMinClonedBytes || ::ioctl(output.get(), FICLONERANGE, &range) < 0) {
      for_each_piece(packed, offset, extent, [&](std::uint64_t address, std::string_view bytes) {
        write_at(output, bytes, address);
      });
    }
    offset += range.src_length;
  }
}

bool keeps_exact_holes(const fs::path& directory) {
  const fs::path path = directory / random_id_text();
  const Fd file = create_sparse(path, 8 * kMiB, 0600);
  const ScopeGuard remove([&] { ::unlink(path.c_str()); });
  write_at(file, std::string(kPageBytes, 'x'), kPageBytes);
  write_at(file, std::string(kMiB, '\0'), 3 * kPageBytes);
  const std::vector<Extent> expected = {{kPageBytes, 2 * kPageBytes},
                                        {3 * kPageBytes, 3 * kPageBytes + kMiB}};
  const bool before_flush = data_extents(file) == expected;
  check(::fsync(file.get()), "flush " + path.string());
  return before_flush && data_extents(file) == expected;
}

}  // namespace airlock::node
