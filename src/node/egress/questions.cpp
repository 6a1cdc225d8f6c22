#include "node/egress/questions.h"

#include <fmt/format.h>

#include <ranges>

#include "base/text.h"
#include "node/egress/egress_log.h"
#include "policy/offers.h"

namespace airlock::node {
namespace {

using policy::Traffic;

std::string percent_encoded(std::string_view bytes, size_t limit) {
  std::string text;
  for (const char c : bytes.substr(0, limit + 1))
    text += c > ' ' && c <= '~' ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  return printable(text, limit);
}

Time clamped_time(std::int64_t microseconds) {
  return std::clamp(Time(std::chrono::microseconds(microseconds)), now() - std::chrono::days(1),
                    now() + std::chrono::days(1));
}

}  // namespace

std::vector<Question> questions_from(const egress::Questions& message) {
  std::vector<Question> questions;
  for (const egress::Question& each : message.open() | std::views::take(egress::MAX_QUESTIONS)) {
    const auto host = policy::parse_host(each.host());
    if (!host || each.port() > UINT16_MAX ||
        each.protocol() > static_cast<unsigned>(Traffic::Protocol::https))
      continue;
    questions.push_back({each.id(),
                         {static_cast<Traffic::Protocol>(each.protocol()),
                          {*host, static_cast<std::uint16_t>(each.port())},
                          percent_encoded(each.method(), 32),
                          percent_encoded(each.path(), 300),
                          each.is_websocket()},
                         clamped_time(each.asked_at()),
                         clamped_time(each.expires_at())});
  }
  return questions;
}

boost::json::object to_json(const Question& question, const policy::Rules& rules) {
  const Traffic& traffic = question.traffic;
  boost::json::object item = {{"id", std::to_string(question.id)},
                              {"host", text_of(traffic.destination.host)},
                              {"port", traffic.destination.port},
                              {"method", nullptr},
                              {"path", nullptr},
                              {"websocket", traffic.is_websocket},
                              {"asked_at", format_rfc3339(question.asked_at)},
                              {"expires_at", format_rfc3339(question.expires_at)},
                              {"offers", to_json(offers_for(rules, with_regular_path(traffic)))}};
  if (traffic.is_request()) {
    item["method"] = traffic.method;
    item["path"] = traffic.path;
  }
  return item;
}

}  // namespace airlock::node
