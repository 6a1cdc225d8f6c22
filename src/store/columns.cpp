#include "store/columns.h"

#include <fmt/format.h>

namespace airlock::store {

boost::json::object to_json(const GuestProfile& profile) {
  return {{"user", profile.user},
          {"workdir", profile.workdir},
          {"env", boost::json::value_from(profile.env)},
          {"start", profile.start},
          {"ready", profile.ready},
          {"warm", profile.warm},
          {"start_policy", profile.start_policy},
          {"interpreter", profile.interpreter},
          {"image_config", profile.image_config}};
}

GuestProfile profile_from(const boost::json::value& value) {
  const auto text = [&](const char* name) { return std::string(value.at(name).as_string()); };
  return {text("user"),
          text("workdir"),
          boost::json::value_to<Variables>(value.at("env")),
          text("start"),
          text("ready"),
          text("warm"),
          text("start_policy"),
          value.at("interpreter").as_bool(),
          value.as_object().contains("image_config") ? text("image_config") : ""};
}

Value stored(const VolumeMounts& mounts) {
  boost::json::array list;
  for (const VolumeMount& mount : mounts) {
    list.push_back(boost::json::object{
        {"id", mount.id.str()}, {"name", mount.name}, {"path", mount.path}, {"read_only", mount.read_only}});
  }
  return serialize(list);
}

VolumeMounts volume_mounts_in(const Row& row, std::string_view column) {
  VolumeMounts mounts;
  const boost::json::value list = boost::json::parse(row.text(column));
  for (const boost::json::value& mount : list.as_array()) {
    mounts.push_back({VolumeId::from(mount.at("id").as_string()), std::string(mount.at("name").as_string()),
                      std::string(mount.at("path").as_string()), mount.at("read_only").as_bool()});
  }
  return mounts;
}

Time time_in(const Row& row, std::string_view column) {
  return Time(std::chrono::microseconds(row.integer(column)));
}

Variables variables_in(const Row& row, std::string_view column) {
  return boost::json::value_to<Variables>(boost::json::parse(row.text(column)));
}

Resources resources_in(const Row& row) {
  const auto size = [&](const char* column) { return static_cast<std::uint32_t>(row.integer(column)); };
  return {size("cpus"), size("memory_mib"), size("disk_mib")};
}

Statement upsert_statement(std::string_view table, Columns columns, std::string_view condition) {
  std::string names;
  std::string marks;
  std::string updates;
  std::vector<Value> values;
  for (auto& [name, value] : columns) {
    names.append(names.empty() ? "" : ", ").append(name);
    marks.append(marks.empty() ? "?" : ", ?");
    values.push_back(std::move(value));
    // Setting a key, even to itself, has SQLite check every row that refers to it.
    if (name != "id")
      updates.append(updates.empty() ? "" : ", ").append(name).append(" = excluded.").append(name);
  }
  return {fmt::format("INSERT INTO {} ({}) VALUES ({}) ON CONFLICT (id) DO UPDATE SET {} WHERE {}", table,
                      names, marks, updates, condition),
          std::move(values)};
}

int upsert(SqlConnection& sql, std::string_view table, Columns columns, std::string_view condition) {
  const Statement statement = upsert_statement(table, std::move(columns), condition);
  return sql.execute(statement.sql, statement.values);
}

}  // namespace airlock::store
