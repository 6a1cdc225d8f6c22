// The baseline is a record of the workspace as it was uploaded. The guest keeps it in a separate repository
// beside the workspace, so commits, resets and settings in the workspace's own repository do not affect the
// patch. Every result here comes from the guest, and cannot be trusted.
#pragma once

#include "client/api_client.h"
#include "client/workspace/skipped_files.h"

namespace airlock::client {

// Relative to the user's home in the sandbox.
inline constexpr const char* kWorkspaceDirectory = "workspace";
inline constexpr const char* kBaselineDirectory = ".airlock-baseline";
// If this file exists, record_baseline() takes the workspace's entries from it (index_entries.h).
inline constexpr const char* kIndexEntriesFile = ".airlock-baseline/entries";

enum class CreateInitialCommit : bool { no, yes };
// With CreateInitialCommit::yes, this also commits the files in the workspace's own repository.
Task<> record_baseline(ApiClient& api, std::string sandbox_id, CreateInitialCommit first_commit);

// Returns a patch of the files' bytes as they are on disk. Work that a patch cannot hold, such as a stash, is
// added to `skipped`.
Task<std::string> compare_with_baseline(ApiClient& api, std::string sandbox_id, SkippedFiles& skipped);

// Maps the hashes that such a patch names to the files' content.
using BlobContents = std::map<std::string, std::string>;
Task<BlobContents> read_baseline_blobs(ApiClient& api, std::string sandbox_id, Arguments hashes);

}  // namespace airlock::client
