// The SQL that searches and sorted pages are made of.
#pragma once

#include "store/search.h"
#include "store/sql.h"

namespace airlock::store {

// Adds " AND clause" to a condition.
void append_and(Statement& condition, const Statement& clause);
Statement either_of(const std::vector<Statement>& clauses);

// A condition that `expression` has `text` in it, whatever the case of its ASCII letters.
Statement contains_text(Engine engine, std::string_view expression, std::string_view text);
// The same for an id, with or without a UUID's dashes. A text that starts with `prefix` matches the id's
// start.
Statement contains_id(Engine engine, std::string_view column, std::string_view prefix, std::string_view text);

// A sort key that ignores the case of ASCII letters, and puts rows for which `expression` is empty last.
std::string text_sort_key(std::string_view expression);

// Selects the page from `rows`, a SELECT without an order that has the columns `sort_key`,
// `created_at` and `id`.
Statement select_page(const Statement& rows, const PageRequest& page);
std::string order_of(const PageRequest& page);
ListPosition position_in(const Row& row);

}  // namespace airlock::store
