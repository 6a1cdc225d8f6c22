#include "client/steering.h"

#include "client/sandboxes.h"
#include "net/http/request_target.h"

namespace airlock::client {

Task<json::object> allow_rules(ApiClient& api, std::string id, json::array rules,
                               std::optional<std::string> lifetime) {
  json::object body;
  body["rules"] = std::move(rules);
  if (lifetime) body["for"] = *lifetime;
  co_return (co_await api.request("POST", sandbox_path(id) + "/policy:allow", std::move(body))).as_object();
}

Task<json::object> revoke_rules(ApiClient& api, std::string id, json::array rules) {
  json::object body;
  body["rules"] = std::move(rules);
  co_return (co_await api.request("POST", sandbox_path(id) + "/policy:revoke", std::move(body))).as_object();
}

Task<json::object> check_url(ApiClient& api, std::string id, std::string url, std::string method) {
  // A query may hold a credential, and decides nothing.
  std::string target =
      sandbox_path(id) + "/policy:check?url=" + http::percent_encode(url.substr(0, url.find('?')));
  if (!method.empty()) target += "&method=" + http::percent_encode(method);
  co_return (co_await api.request("GET", std::move(target))).as_object();
}

Task<LearnedPolicy> get_learned_policy(ApiClient& api, std::string id) {
  const json::value reply = co_await api.request("GET", sandbox_path(id) + "/policy:learned");
  co_return LearnedPolicy{reply.at("policy").as_object(), reply.at("complete").as_bool()};
}

Task<policy::Presets> get_presets(ApiClient& api, std::optional<std::string> template_name) {
  const std::string query = template_name ? "?template=" + http::percent_encode(*template_name) : "";
  const json::value reply = co_await api.request("GET", "/v1/presets" + query);
  policy::Presets presets;
  for (const json::value& preset : reply.at("data").as_array()) {
    if (const auto* rules = preset.at("rules").if_array()) presets[text_at(preset, "name")] = *rules;
  }
  co_return presets;
}

QuestionInfo QuestionInfo::from(const json::value& document) {
  QuestionInfo question{text_at(document, "id"),
                        text_at(document, "sandbox_id"),
                        optional_text_at(document, "sandbox_name"),
                        text_at(document, "host"),
                        number_at(document, "port"),
                        optional_text_at(document, "method"),
                        optional_text_at(document, "path"),
                        document.at("websocket").as_bool()};
  for (const json::value& offer : document.at("offers").as_array())
    question.offers.push_back({text_at(offer, "rule"), text_at(offer, "opens")});
  return question;
}

Task<std::vector<QuestionInfo>> list_questions(ApiClient& api, std::optional<std::string> sandbox_id) {
  const std::string query = sandbox_id ? "?sandbox_id=" + *sandbox_id : "";
  const json::value reply = co_await api.request("GET", "/v1/questions" + query);
  co_return parse_items<QuestionInfo>(reply.at("data").as_array());
}

Task<> answer_question(ApiClient& api, QuestionInfo question, std::string answer,
                       std::optional<std::string> rule) {
  json::object body;
  body["answer"] = answer;
  if (rule) body["rule"] = *rule;
  co_await api.request(
      "POST",
      sandbox_path(question.sandbox_id) + "/questions/" + http::percent_encode(question.id) + ":answer",
      std::move(body));
}

}  // namespace airlock::client
