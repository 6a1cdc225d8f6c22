#include "store/repositories/lineage_repository.h"

#include "store/columns.h"

namespace airlock::store {
namespace {

Relative sandbox_relative_from(const Row& row) {
  Relative relative{.id = SandboxId::from(row.text("id")),
                    .name = row.text("name"),
                    .state = state_named(row.text("state")),
                    .created_at = time_in(row, "created_at")};
  if (const auto source = SandboxId::parse(row.text("forked_from"))) relative.parent = *source;
  if (const auto source = SnapshotId::parse(row.text("from_snapshot"))) relative.parent = *source;
  return relative;
}

Relative snapshot_relative_from(const Row& row) {
  const std::string name = row.text("name");
  return {.id = SnapshotId::from(row.text("id")),
          .parent = SandboxId::from(row.text("sandbox")),
          .name = name.empty() ? "" : name + ":" + row.text("tag"),
          .created_at = time_in(row, "created_at")};
}

struct RelativeTable {
  const char* select;
  Relative (*read)(const Row&);
};

constexpr RelativeTable kSandboxRelatives{
    "SELECT id, name, state, created_at, forked_from, from_snapshot FROM sandboxes", sandbox_relative_from};
constexpr RelativeTable kSnapshotRelatives{"SELECT id, name, tag, created_at, sandbox FROM snapshots",
                                           snapshot_relative_from};

class LineageWalk {
 public:
  LineageWalk(SqlConnection& sql, const TenantId& tenant) : sql_(sql), tenant_(tenant) {}

  Lineage around(const SandboxId& sandbox) {
    std::vector<RelativeId> ancestors = add_with_ancestors(sandbox);
    if (ancestors.empty()) return {};
    ancestors.erase(ancestors.begin());
    add_descendants({sandbox});
    add_descendants(std::move(ancestors));
    Lineage lineage{.truncated = truncated_};
    for (auto [id, relative] : found_) {
      if (relative.parent && !found_.contains(*relative.parent)) relative.parent.reset();
      lineage.relatives.push_back(std::move(relative));
    }
    std::ranges::sort(lineage.relatives, {}, &Relative::created_at);
    return lineage;
  }

 private:
  // The newest rows whose `column` is among the ids, and more than a Lineage can hold if there are so many.
  std::vector<Relative> select(const RelativeTable& table, std::string_view column,
                               const boost::json::array& ids) {
    std::vector<Relative> rows;
    if (ids.empty()) return rows;
    // The concatenation keeps the planner from choosing an index of all the tenant's rows.
    sql_.query(fmt::format(
                   "{} WHERE {} IS NOT NULL AND {} AND tenant || '' = ? ORDER BY created_at DESC, id LIMIT ?",
                   table.select, column, sql_.among(column)),
               {serialize(ids), tenant_.str(), std::int64_t{kMaxRelatives + 1}},
               [&](const Row& row) { rows.push_back(table.read(row)); });
    return rows;
  }

  static boost::json::string text_of(const RelativeId& id) {
    return std::visit([](const auto& each) { return boost::json::string(each.str()); }, id);
  }

  // Returns those that it added, nearest first.
  std::vector<RelativeId> add_with_ancestors(const SandboxId& sandbox) {
    std::vector<RelativeId> added;
    for (std::optional<RelativeId> next = sandbox; next;) {
      const bool is_sandbox = std::holds_alternative<SandboxId>(*next);
      const auto relative = first_of(select(is_sandbox ? kSandboxRelatives : kSnapshotRelatives, "id",
                                            boost::json::array(1, text_of(*next))));
      if (!relative || !add(*relative, kMaxAncestors + 1)) break;
      added.push_back(relative->id);
      next = relative->parent;
    }
    return added;
  }

  void add_descendants(std::vector<RelativeId> generation) {
    while (!generation.empty()) {
      boost::json::array sandboxes;
      boost::json::array snapshots;
      for (const RelativeId& id : std::exchange(generation, {}))
        (std::holds_alternative<SandboxId>(id) ? sandboxes : snapshots).emplace_back(text_of(id));
      for (const auto& children : {select(kSnapshotRelatives, "sandbox", sandboxes),
                                   select(kSandboxRelatives, "forked_from", sandboxes),
                                   select(kSandboxRelatives, "from_snapshot", snapshots)}) {
        for (const Relative& child : children) {
          if (add(child, kMaxRelatives)) generation.push_back(child.id);
        }
      }
    }
  }

  // Returns false if the relative is known already, or if there is no room for it.
  bool add(const Relative& relative, size_t limit) {
    if (found_.contains(relative.id)) return false;
    if (found_.size() < limit) return found_.emplace(relative.id, relative).second;
    truncated_ = true;
    return false;
  }

  SqlConnection& sql_;
  const TenantId& tenant_;
  std::map<RelativeId, Relative> found_;
  bool truncated_ = false;
};

}  // namespace

Task<Lineage> LineageRepository::find(TenantId tenant, SandboxId sandbox) {
  co_return co_await connections_.run(
      [&](SqlConnection& sql) { return LineageWalk(sql, tenant).around(sandbox); });
}

}  // namespace airlock::store
