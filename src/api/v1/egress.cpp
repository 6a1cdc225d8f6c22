// What a sandbox may reach, and what it tried to.
#include "api/v1/handlers.h"
#include "crypto/digest.h"
#include "policy/redacted.h"

namespace airlock::api::v1 {
namespace {

// It is computed without the credentials, which a reader could otherwise test guesses against.
std::string entity_tag_of(const json::object& document) {
  return '"' + hex(sha256(serialize(policy::redacted(document)))).substr(0, 32) + '"';
}

Task<json::object> stored_policy(Call& call) {
  co_return call.control.egress.current_document(
      co_await call.control.sandboxes.get(call.tenant(), call.sandbox_in_path()));
}

json::array rules_in(const JsonFields& body, std::string_view name) {
  const json::value* rules = body.find(name);
  if (rules == nullptr || !rules->is_array() || rules->get_array().empty())
    body.refuse(name, R"(needs a list, as in ["api.example.com"])");
  return rules->get_array();
}

json::value describe_listing(node::EgressListing listing) {
  return json::object{{"data", std::move(listing.items)}, {"truncated", listing.truncated}};
}

}  // namespace

Task<json::value> get_policy(Call& call) {
  const json::object document = co_await stored_policy(call);
  call.exchange.add_header("ETag", entity_tag_of(document));
  co_return policy::redacted(document);
}

Task<json::value> put_policy(Call& call) {
  const json::object present = policy::redacted(co_await stored_policy(call));
  json::object policy = call.body.whole();
  // Unchanged secrets are dropped, so that a client can read the policy, edit it and send it back.
  if (policy.contains("secrets") && present.contains("secrets") &&
      policy.at("secrets") == present.at("secrets"))
    policy.erase("secrets");
  const auto require_unchanged = [expected = call.header("If-Match")](const json::object& latest) {
    if (!expected.empty() && expected != "*" && expected != entity_tag_of(latest))
      throw Error(ErrorCode::conflict,
                  "the policy has changed since it had the ETag in If-Match; read it again");
  };
  co_await call.control.egress.set_policy(call.tenant(), call.sandbox_in_path(), std::move(policy),
                                          require_unchanged);
  co_return co_await get_policy(call);
}

Task<json::value> update_policy(Call& call) {
  const JsonFields& body = call.body;
  const auto rules_or_none = [&](std::string_view name) {
    return body.find(name) == nullptr || *body.find(name) == json::array() ? json::array()
                                                                           : rules_in(body, name);
  };
  co_await call.control.egress.patch(
      call.tenant(), call.sandbox_in_path(),
      {body.text("default"), rules_or_none("add_deny"), rules_or_none("remove_deny")});
  co_return co_await get_policy(call);
}

Task<json::value> extend_policy(Call& call) {
  co_await call.control.egress.allow(call.tenant(), call.sandbox_in_path(), rules_in(call.body, "rules"),
                                     duration_in(call.body, "for"));
  co_return co_await get_policy(call);
}

Task<json::value> revoke_rules(Call& call) {
  co_await call.control.egress.revoke(call.tenant(), call.sandbox_in_path(), rules_in(call.body, "rules"),
                                      policy::RuleMatch{call.body.flag("exact").value_or(false)});
  co_return co_await get_policy(call);
}

Task<json::value> give_secrets(Call& call) {
  const json::value* grants = call.body.find("secrets");
  if (grants == nullptr || !grants->is_array() || grants->get_array().empty())
    call.body.refuse("secrets", "needs a list of tables, as in a policy");
  co_await call.control.egress.give_secrets(call.tenant(), call.sandbox_in_path(), grants->get_array());
  json::array variables;
  for (const json::value& grant : grants->get_array()) variables.push_back(grant.at("env"));
  call.audit_detail("variables", variables);
  co_return co_await get_policy(call);
}

Task<json::value> take_secrets(Call& call) {
  const std::vector<std::string> names = call.body.texts("names");
  if (names.empty()) call.body.refuse("names", "needs a list of variables or secrets");
  co_await call.control.egress.take_secrets(call.tenant(), call.sandbox_in_path(), names);
  co_return co_await get_policy(call);
}

Task<json::value> check_policy(Call& call) {
  const auto url = call.target.parameter("url");
  if (!url) throw Error(ErrorCode::invalid_argument, "the parameter 'url' is required");
  const auto traffic =
      policy::Traffic::from_url(valid_utf8(*url), call.target.parameter("method").value_or(""));
  co_return co_await call.control.egress_review.check(call.tenant(), call.sandbox_in_path(), traffic);
}

Task<json::value> get_learned_policy(Call& call) {
  control::LearnedPolicy learned =
      co_await call.control.egress_review.learned(call.tenant(), call.sandbox_in_path());
  co_return json::object{{"policy", policy::redacted(std::move(learned.document))},
                         {"complete", learned.is_complete}};
}

Task<json::value> list_presets(Call& call) {
  policy::Presets presets = call.control.policies.presets();
  if (const auto name = call.target.parameter("template"); name && presets["packages"].empty()) {
    if (call.is_read_only())
      throw Error(ErrorCode::permission_denied, "'template' may start a VM, which a read-only key cannot");
    const node::VmConfig vm_config = co_await call.control.factory.vm_config_for(call.tenant(), *name);
    presets["packages"] = co_await call.control.package_sources.rules_for(vm_config);
  }
  json::array items;
  for (const auto& [name, rules] : presets)
    items.push_back(
        json::object{{"name", name}, {"rules", rules.empty() ? json::value() : json::value(rules)}});
  co_return json::object{{"data", std::move(items)}};
}

Task<json::value> get_egress_log(Call& call) {
  auto log = co_await call.control.egress.egress_log(call.tenant(), call.sandbox_in_path(),
                                                     call.unsigned_parameter("after").value_or(0));
  co_return json::object{{"data", std::move(log.records)}, {"running", log.running}};
}

Task<json::value> get_blocked(Call& call) {
  co_return describe_listing(
      co_await call.control.egress_review.blocked(call.tenant(), call.sandbox_in_path()));
}

Task<json::value> list_blocked(Call& call) {
  co_return describe_listing(co_await call.control.egress_review.blocked(call.tenant(), std::nullopt));
}

Task<json::value> list_questions(Call& call) {
  co_return describe_listing(
      co_await call.control.egress_review.questions(call.tenant(), call.sandbox_in_query()));
}

Task<json::value> answer_question(Call& call) {
  std::ignore = call.body.required_text("answer");
  const auto answer = static_cast<control::Answer>(choice_in(call.body, "answer", {"once", "always", "no"}));
  const auto rule = call.body.text("rule");
  if (rule && answer != control::Answer::always) call.body.refuse("rule", "goes only with the answer always");
  const json::object question = co_await call.control.egress_review.answer(
      call.tenant(), call.sandbox_in_path(), call.captures.at(1), answer, rule);
  for (const char* field : {"host", "port", "method", "path"}) call.audit_detail(field, question.at(field));
  co_return done();
}

}  // namespace airlock::api::v1
