// Moving one host's records into a cluster's database.
#pragma once

#include "base/fd.h"

namespace airlock::store {

// All of them or none. The target must have the schema, and no tenant. It blocks.
void copy_records(const fs::path& database_file, const fs::path& audit_file, const std::string& target_url);

}  // namespace airlock::store
