#include "node/egress/egress_json.h"

namespace airlock::node {

boost::json::array to_json(const std::vector<EgressRecord>& records) {
  boost::json::array list;
  for (const EgressRecord& record : records) {
    boost::json::object item = {{"sequence", record.sequence},
                                {"time", format_rfc3339(record.time)},
                                {"kind", record.kind},
                                {"allowed", record.reason.empty()},
                                {"host", record.host}};
    if (record.is_evicted) item["evicted"] = true;
    if (record.port != 0) item["port"] = record.port;
    for (const auto& [name, text] : {std::pair{"method", &record.method},
                                     {"path", &record.path},
                                     {"reason", &record.reason},
                                     {"why", &record.why},
                                     {"remedy", &record.remedy}}) {
      if (!text->empty()) item[name] = *text;
    }
    list.push_back(std::move(item));
  }
  return list;
}

std::vector<EgressRecord> egress_records_from(const boost::json::value& list) {
  std::vector<EgressRecord> records;
  for (const boost::json::value& value : list.as_array()) {
    const boost::json::object& item = value.as_object();
    const auto text = [&](const char* name) {
      return item.contains(name) ? std::string(item.at(name).as_string()) : "";
    };
    records.push_back({item.at("sequence").as_int64(), parse_rfc3339(text("time")).value_or(Time()),
                       text("kind"), text("host"),
                       item.contains("port") ? item.at("port").to_number<std::uint32_t>() : 0, text("method"),
                       text("path"), text("reason"), text("why"), text("remedy"), item.contains("evicted")});
  }
  return records;
}

}  // namespace airlock::node
