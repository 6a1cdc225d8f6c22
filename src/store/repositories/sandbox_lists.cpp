// The queries of SandboxRepository that filter, sort and count a tenant's sandboxes.
#include "base/public_id.h"
#include "store/columns.h"
#include "store/repositories/sandbox_repository.h"
#include "store/repositories/sandbox_row.h"
#include "store/search_sql.h"

namespace airlock::store {
namespace {

// A snapshot without a name leaves only its template id.
constexpr const char* kTemplateLabel = "coalesce(nullif(template_name, ''), template_id)";

// A condition that the column `metadata` has every pair of a JSON object. PostgreSQL's jsonb cannot hold NUL,
// so a Unicode noncharacter stands in for it.
const char* has_metadata(Engine engine) {
  return engine == Engine::sqlite
             ? "NOT EXISTS (SELECT key, value FROM json_each(?) EXCEPT SELECT key, value FROM "
               "json_each(metadata))"
             : R"(replace(metadata, '\u0000', '\ufdd0')::jsonb @> replace(?, '\u0000', '\ufdd0')::jsonb)";
}

Statement metadata_contains(Engine engine, std::string_view text) {
  Statement clause = contains_text(engine, "pair.key || '=' || pair.value", text);
  clause.sql =
      fmt::format("(metadata != '{{}}' AND EXISTS (SELECT 1 FROM {} AS pair WHERE {}))",
                  engine == Engine::sqlite ? "json_each(metadata)"
                                           : R"(json_each_text(replace(metadata, '\u0000', '\ufdd0')::json))",
                  clause.sql);
  return clause;
}

// Each state is queried by itself, so that an index skips the deleted sandboxes and has the rest in order.
Statement sandboxes_matching(Engine engine, const TenantId& tenant, State state,
                             const SandboxFilter& filter) {
  Statement condition{"tenant = ? AND state = ?", {tenant.str(), std::string(name_of(state))}};
  if (filter.from_template)
    append_and(condition, {"? IN (template_id, template_name)", {*filter.from_template}});
  if (!filter.metadata.empty()) append_and(condition, {has_metadata(engine), {stored(filter.metadata)}});
  if (filter.text.empty()) return condition;
  append_and(condition, either_of({contains_text(engine, "name", filter.text),
                                   contains_text(engine, kTemplateLabel, filter.text),
                                   contains_id(engine, "sandboxes.id", kIdPrefix<SandboxId>, filter.text),
                                   metadata_contains(engine, filter.text)}));
  return condition;
}

std::string sandbox_sort_key(SortField field) {
  if (field == SortField::name) return text_sort_key("name");
  if (field == SortField::template_name) return text_sort_key(kTemplateLabel);
  return field == SortField::state ? "state" : "''";
}

Statement union_over(const std::set<State>& states, const std::function<Statement(State)>& select) {
  Statement all;
  for (const State state : states) {
    const Statement one = select(state);
    all.sql += fmt::format("{}SELECT * FROM ({}) AS part", all.sql.empty() ? "" : " UNION ALL ", one.sql);
    all.values.insert(all.values.end(), one.values.begin(), one.values.end());
  }
  return all;
}

}  // namespace

Task<std::vector<Sandbox>> SandboxRepository::list(TenantId tenant, SandboxQuery query) {
  std::string condition = "tenant = ?";
  std::vector<Value> values = {tenant.str()};
  const auto require = [&](const std::string& clause, std::initializer_list<Value> its_values) {
    condition += " AND " + clause;
    values.insert(values.end(), its_values);
  };
  if (!query.metadata.empty()) require(has_metadata(connections_.engine()), {stored(query.metadata)});
  if (query.from_template) require("? IN (template_id, template_name)", {*query.from_template});
  if (query.started_after) require("started_at >= ?", {stored(*query.started_after)});
  if (query.cursor) {
    require(fmt::format("(started_at, id) {} (?, ?)", query.oldest_first ? '>' : '<'),
            {stored(query.cursor->first), query.cursor->second.str()});
  }
  const std::string page =
      fmt::format("ORDER BY started_at {0}, id {0} LIMIT ?", query.oldest_first ? "ASC" : "DESC");
  // One page for each state, which an index has in order, so the query never sorts all sandboxes.
  std::vector<std::string> pages;
  std::vector<Value> all_values;
  for (const State state : std::set(query.states.begin(), query.states.end())) {
    pages.push_back(fmt::format("SELECT * FROM (SELECT * FROM sandboxes WHERE {} AND state = ? {}) AS page",
                                condition, page));
    all_values.insert(all_values.end(), values.begin(), values.end());
    all_values.insert(all_values.end(), {std::string(name_of(state)), query.limit});
  }
  if (pages.empty()) co_return std::vector<Sandbox>();
  all_values.emplace_back(query.limit);
  co_return co_await connections_.select(fmt::format("{} {}", fmt::join(pages, " UNION ALL "), page),
                                         all_values, sandbox_reader(cipher_, TokenSeed::omitted));
}

Task<std::vector<Listed<Sandbox>>> SandboxRepository::search(TenantId tenant, std::set<State> states,
                                                             SandboxFilter filter, PageRequest page) {
  if (states.empty()) co_return std::vector<Listed<Sandbox>>();
  Statement select = union_over(states, [&](State state) {
    const Statement condition = sandboxes_matching(connections_.engine(), tenant, state, filter);
    return select_page({fmt::format("SELECT {} AS sort_key, created_at, id FROM sandboxes WHERE {}",
                                    sandbox_sort_key(page.sort), condition.sql),
                        condition.values},
                       page);
  });
  // Only the positions are sorted, and only the page's own rows are read whole.
  select.sql =
      fmt::format("SELECT sandboxes.*, sort_key FROM ({} {} LIMIT ?) AS page JOIN sandboxes USING (id)",
                  select.sql, order_of(page));
  select.values.emplace_back(page.limit);
  const auto read = sandbox_reader(cipher_, TokenSeed::omitted);
  auto found = co_await connections_.select(select.sql, select.values, [&](const Row& row) {
    return Listed<Sandbox>{read(row), position_in(row)};
  });
  sort_as_listed(found, page);
  co_return found;
}

Task<StateCounts> SandboxRepository::count(TenantId tenant, std::set<State> states, SandboxFilter filter) {
  if (states.empty()) co_return StateCounts();
  const Statement select = union_over(states, [&](State state) {
    Statement one = sandboxes_matching(connections_.engine(), tenant, state, filter);
    one.sql = "SELECT state, count(*) AS n FROM sandboxes WHERE " + one.sql + " GROUP BY state";
    return one;
  });
  StateCounts counts;
  for (const State state : states) counts[state] = 0;
  const auto rows = co_await connections_.select(select.sql, select.values, [](const Row& row) {
    return std::pair(state_named(row.text("state")), row.integer("n"));
  });
  for (const auto& [state, number] : rows) counts[state] = number;
  co_return counts;
}

}  // namespace airlock::store
