#include "api/v1/search.h"

namespace airlock::api::v1 {
namespace {

constexpr size_t kMaxSearchBytes = 256;
constexpr std::string_view kDefaultSort = "-created";

std::string sort_name_of(store::SortField field, bool descending) {
  // In the order of SortField.
  constexpr auto kNames = std::to_array<std::string_view>({"created", "name", "state", "template"});
  return fmt::format("{}{}", descending ? "-" : "", kNames.at(static_cast<size_t>(field)));
}

// The reverse of sort_key_of().
store::ListPosition position_from(std::string_view cursor, std::string_view sort) {
  const auto [time_and_id, sort_and_key] = split_once(cursor, ' ');
  const auto [time, id] = split_once(time_and_id, '-');
  const auto [cursors_sort, key] = split_once(sort_and_key, ' ');
  const auto micros = parse_number<std::int64_t>(time);
  if (!micros || !is_id_text(id)) throw Pager::bad_cursor();
  if ((cursors_sort.empty() ? kDefaultSort : cursors_sort) != sort) {
    throw Error(ErrorCode::invalid_argument,
                "'cursor' comes from a page with another 'sort'; start again without it");
  }
  return {std::string(key), Time(std::chrono::microseconds(*micros)), std::string(id)};
}

}  // namespace

std::string search_text_in(const Call& call) {
  std::string text = call.target.parameter("q").value_or("");
  if (text.size() > kMaxSearchBytes || text.find('\0') != std::string::npos || valid_utf8(text) != text) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("'q' must be at most {} bytes of UTF-8, without NUL", kMaxSearchBytes));
  }
  return text;
}

std::set<std::string> includes_in(const Call& call, const std::vector<std::string_view>& choices) {
  std::set<std::string> includes;
  for (const std::string& name : call.target.parameters("include")) {
    Call::require_choice("include", name, choices);
    includes.insert(name);
  }
  return includes;
}

store::PageRequest page_request_in(const Call& call, const Pager& pager,
                                   const std::vector<store::SortField>& fields) {
  const std::string sort = call.target.parameter("sort").value_or(std::string(kDefaultSort));
  std::vector<std::string> names;
  for (const store::SortField field : fields)
    names.insert(names.end(), {sort_name_of(field, false), sort_name_of(field, true)});
  const size_t choice = Call::require_choice("sort", sort, {names.begin(), names.end()});
  store::PageRequest page{
      .sort = fields.at(choice / 2), .descending = sort.starts_with('-'), .limit = pager.rows_to_fetch()};
  if (!pager.after().empty()) page.after = position_from(pager.after(), sort);
  return page;
}

std::string sort_key_of(const store::ListPosition& position, const store::PageRequest& page) {
  const std::string time_and_id =
      fmt::format("{}-{}", position.created_at.time_since_epoch().count(), position.id);
  const std::string sort = sort_name_of(page.sort, page.descending);
  // Replicas of an earlier release read and write the default sort's cursors too.
  return sort == kDefaultSort ? time_and_id : fmt::format("{} {} {}", time_and_id, sort, position.key);
}

}  // namespace airlock::api::v1
