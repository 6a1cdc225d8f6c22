// A sandbox as a row.
#pragma once

#include "store/records.h"
#include "store/sql.h"

namespace airlock::store {

Sandbox sandbox_from(const Row& row);

// What writes it and its latest operation. If another keeper or a later epoch has taken it over, the first
// changes no row.
std::vector<Statement> statements_to_save(const Sandbox& sandbox, const Operation& operation,
                                          const std::string& keeper);

}  // namespace airlock::store
