// The manifest that describes a stored snapshot. docs/internals/storage-formats.md gives the format.
#pragma once

#include <map>

#include "base/clock.h"
#include "node/node.h"
#include "node/vm/snapshot_platform.h"

namespace airlock::node {

struct StoredFile {
  std::uint64_t size = 0;
  // Empty for the template's layers, which belong to the template and are not verified here.
  std::string checksum;

  auto operator<=>(const StoredFile&) const = default;
};

struct Manifest {
  SnapshotId id;
  TenantId tenant;
  Time created_at;
  Digest template_disk;
  Resources resources;
  // The platform needed to restore the memory. Unset if the snapshot has no memory.
  std::optional<SnapshotPlatform> needs;
  std::map<std::string, StoredFile> files;

  // Throws ErrorCode::unsupported for a later release's manifest, and another exception for a damaged one.
  static Manifest parse(std::string_view text);
  [[nodiscard]] std::string text() const;
};

}  // namespace airlock::node
