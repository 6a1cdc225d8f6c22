#include "build/layers/step_cache.h"

#include "base/files.h"
#include "build/layers/archive_cache.h"
#include "crypto/digest.h"

namespace airlock::build {
namespace {

// Marks the disk's files as used. Returns false if one of them has been evicted or its map is damaged.
bool touch_layers(const node::Storage& storage, const Digest& disk) {
  try {
    return std::ranges::all_of(storage.files_of(disk), touch);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::not_found || error.code() == ErrorCode::conflict) return false;
    throw;
  }
}

}  // namespace

Digest new_disk_id() { return digest_of(random_bytes(32)); }

std::string StepCache::key(const TenantId& tenant, const std::optional<Digest>& parent,
                           const Instruction& instruction) {
  // Increment this when a change makes an instruction produce a different disk.
  constexpr int kBuilderVersion = 2;
  json::array parts = {kBuilderVersion,  tenant.str(),      parent ? parent->str() : "",
                       instruction.text, instruction.layer, instruction.upload};
  if (instruction.extract)
    parts.insert(parts.end(), {instruction.extract->disk.str(), instruction.extract->request});
  return digest_of(serialize(parts)).str();
}

Task<StepCache::Progress> StepCache::look_up(const TenantId& tenant, std::optional<PinnedDisk> parent,
                                             std::span<const Instruction> instructions) {
  std::optional<Digest> current = parent ? std::optional(parent->id) : std::nullopt;
  Progress progress{.disk = std::move(parent)};
  for (size_t count = 1; const Instruction& instruction : instructions) {
    if (instruction.force) break;
    const fs::path link = storage_.steps() / key(tenant, current, instruction);
    const std::optional<Digest> found = co_await async::offload([&] {
      std::error_code absent;
      return Digest::parse(fs::read_symlink(link, absent).filename().native());
    });
    if (!found) break;
    PinnedDisk disk = hold(*found);
    if (co_await async::offload([&] { return touch_layers(storage_, disk.id); })) progress = {count, disk};
    current = found;
    ++count;
  }
  co_return progress;
}

Task<> StepCache::record(std::string key, Digest result) {
  co_await async::offload([&] {
    const TemporaryFile link(storage_);
    fs::create_symlink(fs::relative(storage_.image(result), storage_.steps()), link.path());
    fs::rename(link.path(), storage_.steps() / key);
  });
  storage_.note_growth();
}

}  // namespace airlock::build
