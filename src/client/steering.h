// Changing a sandbox's policy, and answering the questions of its gateway.
#pragma once

#include "client/api_client.h"
#include "policy/offers.h"
#include "policy/presets.h"

namespace airlock::client {

// Both return the new policy. `lifetime` is a duration such as "10m".
Task<json::object> allow_rules(ApiClient& api, std::string id, json::array rules,
                               std::optional<std::string> lifetime);
Task<json::object> revoke_rules(ApiClient& api, std::string id, json::array rules);

// The result is as from policy::describe_verdict().
Task<json::object> check_url(ApiClient& api, std::string id, std::string url, std::string method);

struct LearnedPolicy {
  json::object document;
  bool is_complete;
};
Task<LearnedPolicy> get_learned_policy(ApiClient& api, std::string id);

// With a template, the result has that template's @packages.
Task<policy::Presets> get_presets(ApiClient& api, std::optional<std::string> template_name);

struct QuestionInfo {
  static QuestionInfo from(const json::value& document);

  std::string id;
  std::string sandbox_id;
  std::optional<std::string> sandbox_name;
  std::string host;
  std::uint64_t port;
  // Unset for a connection that is not HTTP.
  std::optional<std::string> method;
  std::optional<std::string> path;
  bool is_websocket;
  std::vector<policy::Offer> offers;
};

// Oldest first. Without a sandbox, those of all the tenant's sandboxes.
Task<std::vector<QuestionInfo>> list_questions(ApiClient& api, std::optional<std::string> sandbox_id);
// `answer` is "once", "always" or "no". Throws ErrorCode::not_found if the question is no longer open.
Task<> answer_question(ApiClient& api, QuestionInfo question, std::string answer,
                       std::optional<std::string> rule);

}  // namespace airlock::client
