// The list of sandboxes, with its filters, counts and usage.
#include "api/v1/handlers.h"
#include "api/v1/sandboxes.h"
#include "api/v1/search.h"
#include "api/v1/tenants.h"

namespace airlock::api::v1 {
namespace {

using store::State;
using ListedSandboxes = std::vector<store::Listed<store::Sandbox>>;

// A day's deleted sandboxes can far outnumber the rest, so they are listed and counted only on request.
std::set<State> undeleted_states() {
  return {State::creating, State::running, State::paused, State::suspended, State::deleting, State::failed};
}

std::set<State> states_in(const Call& call) {
  std::set<State> known = undeleted_states();
  known.insert(State::deleted);
  std::set<State> states;
  for (const std::string& name : call.target.parameters("state")) {
    const auto state = std::ranges::find(known, name, [](State each) { return name_of(each); });
    if (state == known.end())
      throw Error(ErrorCode::invalid_argument,
                  in_quotes(name) + " is not a state that a list can be filtered by");
    states.insert(*state);
  }
  return states.empty() ? undeleted_states() : states;
}

store::SandboxFilter filter_in(const Call& call) {
  store::SandboxFilter filter{.text = search_text_in(call)};
  if (const std::string name = call.target.parameter("template").value_or(""); !name.empty()) {
    if (name.find(':') != std::string::npos)
      throw Error(ErrorCode::invalid_argument,
                  "'template' takes a name without a tag, not " + in_quotes(name));
    filter.from_template = lower_case(name);
  }
  for (const std::string& pair : call.target.parameters("metadata")) {
    if (pair.find('=') == std::string::npos)
      throw Error(ErrorCode::invalid_argument, "'metadata' takes KEY=VALUE, not " + in_quotes(pair));
    const auto [name, value] = split_once(pair, '=');
    filter.metadata[valid_utf8(name)] = valid_utf8(value);
  }
  return filter;
}

std::vector<TenantId> tenants_to_list(const Call& call) {
  const auto name = call.target.parameter("tenant");
  if (name != "*") return {tenant_to_manage(call, name)};
  call.require_operator_tenant();
  call.require_admin();
  std::vector<TenantId> tenants;
  for (const auto& [id, tenant] : call.control.tenants.all()) tenants.push_back(id);
  return tenants;
}

Task<control::LatestUsage> usage_of_page(Call& call, const ListedSandboxes& sandboxes) {
  std::map<TenantId, std::vector<SandboxId>> running;
  for (const auto& [sandbox, position] : sandboxes) {
    if (sandbox.state == State::running) running[sandbox.tenant].push_back(sandbox.id);
  }
  const std::vector<std::pair<TenantId, std::vector<SandboxId>>> groups(running.begin(), running.end());
  control::LatestUsage usage;
  co_await async::for_each_index(groups.size(), 16, [&](size_t index) -> Task<> {
    auto samples = co_await call.control.monitor.available_usage(groups[index].first, groups[index].second);
    usage.merge(samples);
  });
  co_return usage;
}

void add_counts(json::object& page, const store::StateCounts& counts, const std::set<State>& listed_states) {
  std::int64_t total = 0;
  json::object by_name;
  for (const auto& [state, number] : counts) {
    by_name[name_of(state)] = number;
    if (listed_states.contains(state)) total += number;
  }
  page["total"] = total;
  page["counts"] = std::move(by_name);
}

}  // namespace

Task<json::value> list_sandboxes(Call& call) {
  using enum store::SortField;
  Pager pager(call);
  const store::PageRequest request = page_request_in(call, pager, {created, name, state, template_name});
  const std::set<State> states = states_in(call);
  const store::SandboxFilter filter = filter_in(call);
  const auto includes = includes_in(call, {"counts", "usage"});
  const std::vector<TenantId> tenants = tenants_to_list(call);

  const ListedSandboxes found = co_await call.control.sandboxes.search(tenants, states, filter, request);
  std::optional<control::LatestUsage> usage;
  if (includes.contains("usage")) usage = co_await usage_of_page(call, found);
  for (const auto& [sandbox, position] : found) {
    json::object item = describe(call, sandbox);
    if (usage)
      item["usage"] =
          usage->contains(sandbox.id) ? json::value(describe(usage->at(sandbox.id))) : json::value();
    pager.add(sort_key_of(position, request), std::move(item));
  }
  json::value page = pager.page();
  if (includes.contains("counts")) {
    std::set<State> counted = undeleted_states();
    counted.insert(states.begin(), states.end());
    const store::StateCounts counts = co_await call.control.sandboxes.count(tenants, counted, filter);
    add_counts(page.as_object(), counts, states);
  }
  co_return page;
}

}  // namespace airlock::api::v1
