// Pagination. A cursor holds the sort key of the last item of the previous page.
#pragma once

#include "api/v1/call.h"

namespace airlock::api::v1 {

class Pager {
 public:
  explicit Pager(const Call& call);

  // One more than the page size, to find out whether another page follows.
  [[nodiscard]] std::int64_t rows_to_fetch() const { return limit_ + 1; }
  // Empty for the first page.
  [[nodiscard]] const std::string& after() const { return after_; }

  // For lists that are ordered by a time and then by id.
  template <class Id>
  static std::string sort_key_of(Time time, const Id& id) {
    return fmt::format("{}-{}", time.time_since_epoch().count(), id.str());
  }
  template <class Id>
  [[nodiscard]] std::optional<std::pair<Time, Id>> after_time() const {
    if (after_.empty()) return std::nullopt;
    const auto micros = parse_number<std::int64_t>(split_once(after_, '-').first);
    const auto id = Id::parse(split_once(after_, '-').second);
    if (!micros || !id) throw bad_cursor();
    return std::pair(Time(std::chrono::microseconds(*micros)), *id);
  }

  // Items are added in order, from the cursor on.
  void add(std::string sort_key, json::value item);
  [[nodiscard]] json::value page() const;
  // For a list that is entirely in memory.
  json::value page_of(const std::map<std::string, json::value>& by_sort_key);

  static Error bad_cursor();

 private:
  std::int64_t limit_;
  std::string after_;
  json::array items_;
  std::string last_sort_key_;
  bool has_more_ = false;
};

// The parameter `limit`, capped at 1,000. Returns 100 if it is absent or zero.
std::int64_t limit_in(const Call& call);

}  // namespace airlock::api::v1
