#include "store/search_sql.h"

#include "store/columns.h"

namespace airlock::store {
namespace {

// Unlike LIKE, these have no wildcards. Each returns a position from 1, or else 0.
const char* find_function_of(Engine engine) { return engine == Engine::sqlite ? "instr" : "strpos"; }

}  // namespace

void append_and(Statement& condition, const Statement& clause) {
  condition.sql += " AND " + clause.sql;
  condition.values.insert(condition.values.end(), clause.values.begin(), clause.values.end());
}

Statement either_of(const std::vector<Statement>& clauses) {
  Statement either{"(FALSE"};
  for (const Statement& clause : clauses) {
    either.sql += " OR " + clause.sql;
    either.values.insert(either.values.end(), clause.values.begin(), clause.values.end());
  }
  either.sql += ")";
  return either;
}

Statement contains_text(Engine engine, std::string_view expression, std::string_view text) {
  // The collation keeps PostgreSQL's lower() to ASCII, as SQLite's is.
  return {fmt::format("{}(lower(({}){}), ?) > 0", find_function_of(engine), expression,
                      engine == Engine::sqlite ? "" : R"( COLLATE "C")"),
          {lower_case(text)}};
}

Statement contains_id(Engine engine, std::string_view column, std::string_view prefix,
                      std::string_view text) {
  std::string wanted = lower_case(text);
  const bool is_start = wanted.starts_with(prefix);
  if (is_start) wanted.erase(0, prefix.size());
  const std::string id =
      wanted.find('-') == std::string::npos
          ? std::string(column)
          : fmt::format(
                R"(CASE WHEN length({0}) != {1} THEN {0} ELSE substr({0}, 1, 8) || '-' || substr({0}, 9, 4)
                     || '-' || substr({0}, 13, 4) || '-' || substr({0}, 17, 4) || '-' || substr({0}, 21) END)",
                column, kUuidDigits);
  return {fmt::format("{}({}, ?) {}", find_function_of(engine), id, is_start ? "= 1" : "> 0"), {wanted}};
}

std::string text_sort_key(std::string_view expression) {
  // With a digit in front, the key is read exactly as PostgreSQL compares it, even if the text is stored in
  // hex.
  return fmt::format("CASE WHEN {0} = '' THEN '1' ELSE '0' || lower({0}) END", expression);
}

std::string order_of(const PageRequest& page) {
  const char* direction = page.descending ? "DESC" : "ASC";
  const std::string by_key = page.sort == SortField::created ? "" : fmt::format("sort_key {}, ", direction);
  return fmt::format("ORDER BY {0}created_at {1}, id {1}", by_key, direction);
}

Statement select_page(const Statement& rows, const PageRequest& page) {
  Statement select{fmt::format("SELECT * FROM ({}) AS matches WHERE TRUE", rows.sql), rows.values};
  if (const auto& after = page.after) {
    const char later = page.descending ? '<' : '>';
    append_and(select, page.sort == SortField::created
                           ? Statement{fmt::format("(created_at, id) {} (?, ?)", later),
                                       {stored(after->created_at), after->id}}
                           : Statement{fmt::format("(sort_key, created_at, id) {} (?, ?, ?)", later),
                                       {after->key, stored(after->created_at), after->id}});
  }
  select.sql += fmt::format(" {} LIMIT ?", order_of(page));
  select.values.emplace_back(page.limit);
  return select;
}

ListPosition position_in(const Row& row) {
  return {row.text("sort_key"), time_in(row, "created_at"), row.text("id")};
}

}  // namespace airlock::store
