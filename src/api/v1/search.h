// The parameters that search and sort a list: `q`, `sort` and `include`.
#pragma once

#include "api/v1/paging.h"

namespace airlock::api::v1 {

// Empty if `q` is absent.
std::string search_text_in(const Call& call);
// The values of `include`. Throws for one that is not among the choices.
std::set<std::string> includes_in(const Call& call, const std::vector<std::string_view>& choices);

// The page that `sort`, `cursor` and `limit` ask for. Throws if the cursor was made under another sort.
store::PageRequest page_request_in(const Call& call, const Pager& pager,
                                   const std::vector<store::SortField>& fields);
// For Pager::add().
std::string sort_key_of(const store::ListPosition& position, const store::PageRequest& page);

}  // namespace airlock::api::v1
