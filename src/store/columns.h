// Conversions between values and columns.
#pragma once

#include <boost/json.hpp>

#include "store/records.h"
#include "store/sql.h"

namespace airlock::store {

inline Value stored(Time time) { return time.time_since_epoch().count(); }
inline Value stored(bool flag) { return std::int64_t{flag ? 1 : 0}; }
inline Value stored(const Variables& variables) { return serialize(boost::json::value_from(variables)); }

template <class Kind>
Value stored(const std::optional<Id<Kind>>& id) {
  return id ? Value(id->str()) : Value(nullptr);
}

boost::json::object to_json(const GuestProfile& profile);
GuestProfile profile_from(const boost::json::value& value);

Value stored(const VolumeMounts& mounts);
VolumeMounts volume_mounts_in(const Row& row, std::string_view column);

Time time_in(const Row& row, std::string_view column);
Variables variables_in(const Row& row, std::string_view column);
Resources resources_in(const Row& row);

// For SqlConnection::among().
template <class Kind>
Value stored_list(const std::set<Id<Kind>>& ids) {
  boost::json::array list;
  for (const Id<Kind>& id : ids) list.emplace_back(id.str());
  return serialize(list);
}

// From the column `id`, without nulls.
template <class Id>
std::set<Id> ids_from(SqlConnection& sql, const std::string& query, const std::vector<Value>& values) {
  std::set<Id> ids;
  sql.query(query, values, [&](const Row& row) {
    if (const auto id = Id::parse(row.text("id"))) ids.insert(*id);
  });
  return ids;
}

template <class Item>
std::optional<Item> first_of(std::vector<Item> items) {
  return items.empty() ? std::nullopt : std::optional(std::move(items.front()));
}

using Columns = std::vector<std::pair<std::string_view, Value>>;

// Adds a row, or overwrites the one with its id if the condition holds.
Statement upsert_statement(std::string_view table, Columns columns, std::string_view condition = "TRUE");
// Returns the number of rows that it changed.
int upsert(SqlConnection& sql, std::string_view table, Columns columns, std::string_view condition = "TRUE");

}  // namespace airlock::store
