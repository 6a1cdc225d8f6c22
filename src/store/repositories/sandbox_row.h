// A sandbox as a row.
#pragma once

#include "store/column_cipher.h"
#include "store/records.h"
#include "store/sql.h"

namespace airlock::store {

// A list needs no seeds, and so does not decrypt one for each row.
enum class TokenSeed : bool { included, omitted };

std::function<Sandbox(const Row&)> sandbox_reader(const ColumnCipher& cipher,
                                                  TokenSeed seed = TokenSeed::included);

// What writes it and its latest operation. If another keeper or a later epoch has taken it over, the first
// changes no row.
std::vector<Statement> statements_to_save(const Sandbox& sandbox, const Operation& operation,
                                          const std::string& owner, const ColumnCipher& cipher = {});

// For a record that was saved at this epoch, and whose state alone has changed since.
std::vector<Statement> statements_to_save_state(const Sandbox& sandbox, const Operation& operation,
                                                const std::string& owner);

}  // namespace airlock::store
