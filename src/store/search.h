// Searching, sorting and paging the lists that a person browses.
#pragma once

#include <algorithm>

#include "store/records.h"

namespace airlock::store {

enum class SortField : std::uint8_t { created, name, state, template_name };

// An item's place in a sorted list. Positions compare as the database sorts them.
struct ListPosition {
  // Opaque, and empty when the list is sorted by creation.
  std::string key;
  Time created_at;
  std::string id;

  auto operator<=>(const ListPosition&) const = default;
};

struct PageRequest {
  SortField sort = SortField::created;
  bool descending = true;
  // Only items that come after this position.
  std::optional<ListPosition> after;
  std::int64_t limit = 100;
};

template <class Record>
struct Listed {
  Record record;
  ListPosition position;
};

template <class Record>
void sort_as_listed(std::vector<Listed<Record>>& items, const PageRequest& page) {
  std::ranges::sort(items, [&](const Listed<Record>& a, const Listed<Record>& b) {
    return page.descending ? a.position > b.position : a.position < b.position;
  });
}

// A search text matches any part of a field, whatever the case of its ASCII letters. No character is special.
struct SandboxFilter {
  Variables metadata;
  // A name or an id.
  std::optional<std::string> from_template;
  // Searched for in the name, the id, the template and each KEY=VALUE of the metadata.
  std::string text;
};

struct SnapshotFilter {
  std::optional<SandboxId> sandbox;
  // Searched for in NAME:TAG, the id, and the name and the id of the sandbox.
  std::string text;
};

using StateCounts = std::map<State, std::int64_t>;

}  // namespace airlock::store
