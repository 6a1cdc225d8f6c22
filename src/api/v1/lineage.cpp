// A sandbox's family of forks and snapshots.
#include "api/v1/handlers.h"

namespace airlock::api::v1 {
namespace {

std::string public_id_of(const store::RelativeId& id) {
  return std::visit([](const auto& each) { return public_id(each); }, id);
}

json::object describe_relative(const store::Relative& relative) {
  json::object described = {
      {"kind", std::holds_alternative<SandboxId>(relative.id) ? "sandbox" : "snapshot"},
      {"id", public_id_of(relative.id)},
      {"name", text_or_null(relative.name)},
      {"created_at", format_rfc3339(relative.created_at)},
      {"parent_id", text_or_null(relative.parent ? public_id_of(*relative.parent) : "")}};
  if (relative.state) described["state"] = name_of(*relative.state);
  return described;
}

}  // namespace

Task<json::value> get_lineage(Call& call) {
  const store::Lineage lineage =
      co_await call.control.sandboxes.lineage(call.tenant(), call.sandbox_in_path());
  json::array relatives;
  for (const store::Relative& relative : lineage.relatives) relatives.push_back(describe_relative(relative));
  co_return json::object{{"data", std::move(relatives)}, {"truncated", lineage.truncated}};
}

}  // namespace airlock::api::v1
