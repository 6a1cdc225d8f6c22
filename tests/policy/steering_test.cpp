// Offers, edits, rules that lapse, and learned policies. No packet is sent.
#include <fmt/format.h>

#include "policy/edit.h"
#include "policy/learner.h"
#include "policy/offers.h"
#include "policy/paths.h"
#include "policy/toml.h"
#include "tests/support/policy_support.h"

namespace airlock::policy {
namespace {

using Texts = std::vector<std::string>;

Traffic traffic_of(std::string_view url) { return Traffic::from_url(url, ""); }
json::object document_of(std::string_view text) { return json::parse(text).as_object(); }

Texts offered(const Rules& rules, std::string_view url) {
  Texts texts;
  for (const Offer& offer : offers_for(rules, traffic_of(url))) texts.push_back(offer.rule);
  return texts;
}

std::string after_revoking(std::string_view allow, const char* rule, RuleMatch match = RuleMatch::contained) {
  json::object document = document_of(fmt::format(R"({{"allow": {}}})", allow));
  remove_rules(document, "allow", rule, match);
  return serialize(document["allow"]);
}

json::object learned_from(const Texts& urls, std::string_view current = R"({"default": "allow"})") {
  Learner learner;
  for (const std::string& url : urls) learner.add(traffic_of(url));
  json::object learned = learner.policy_from(document_of(current));
  for (const std::string& url : urls)
    EXPECT_TRUE(rules_of(serialize(learned)).decide(traffic_of(url)).allowed()) << url;
  return learned;
}

std::string learned_rules(const Texts& urls, std::string_view current = R"({"default": "allow"})") {
  return serialize(learned_from(urls, current)["allow"]);
}

TEST(Offers, AnUnknownDestinationGetsOneThatNamesItsPort) {
  const Rules none = rules_of("{}");
  EXPECT_EQ(offered(none, "POST https://a.test/x"), Texts{"a.test"});
  EXPECT_EQ(offered(none, "http://a.test:8080/x"), Texts{"http://a.test:8080"});
  EXPECT_EQ(offered(none, "https://a.test:8443"), Texts{"https://a.test:8443"});
  EXPECT_EQ(offered(none, "a.test:22"), Texts{"a.test:22"});
  EXPECT_EQ(offered(none, "https://93.184.216.34/"), Texts{"https://93.184.216.34:443"});
  EXPECT_EQ(offered(rules_of(R"({"allow": "a.test"})"), "http://a.test:8080/"), Texts{"http://a.test:8080"});
}

TEST(Offers, StartWithTheNarrowestWhereThePolicyTellsRequestsApart) {
  const Rules reads = rules_of(R"({"allow": "GET a.test"})");
  EXPECT_EQ(offered(reads, "POST https://a.test/v1/orders?x=1"),
            (Texts{"POST a.test/v1/orders", "POST a.test", "a.test"}));
  EXPECT_EQ(offers_for(reads, traffic_of("POST https://a.test/v1/orders")).front().opens,
            "POST to /v1/orders and below on a.test");
  EXPECT_EQ(offered(reads, "POST https://a.test/v1/a%20b/c").front(), "POST a.test/v1");
  EXPECT_EQ(offered(reads, "POST https://a.test/v1/%2e%2e/admin").front(), "POST a.test");
  EXPECT_EQ(offered(rules_of(R"({"allow": "GET a.test:443"})"), "PUT https://a.test/x").front(),
            "PUT https://a.test:443/x");
}

TEST(Offers, ThereIsNoneThatCouldNotHelpAndNoQuestionEither) {
  const Rules rules = rules_of(R"({"default": "ask", "deny": ["bad.test", "POST a.test/admin"]})",
                               R"({"default": "allow", "deny": "outside.test"})");
  for (const auto& [url, why] : {std::pair{"https://bad.test", reason::kDenied},
                                 {"POST https://a.test/admin", reason::kDenied},
                                 {"https://outside.test", reason::kCeiling},
                                 {"http://169.254.169.254/", reason::kSpecialAddress},
                                 {"db.localhost:5432", reason::kSpecialAddress}}) {
    EXPECT_EQ(rules.decide(traffic_of(url)).reason, why) << url;
    EXPECT_EQ(offered(rules, url), Texts{}) << url;
    EXPECT_FALSE(rules.would_ask(traffic_of(url))) << url;
    EXPECT_FALSE(rules.after_approval().decide(traffic_of(url)).allowed()) << url;
  }
  EXPECT_TRUE(rules.would_ask(traffic_of("https://a.test/admin")));
  EXPECT_FALSE(rules_of("{}").after_approval().decide(traffic_of("https://a.test")).allowed());
}

TEST(PlainPrefixes, HoldInEveryReadingOfTheirPath) {
  const Texts pieces = {"/a", "/B", "/..",         "/.",  "/",   "/%2e%2E",  "%2f",
                        ";x", "\\", "/%252e%252e", "%3f", "%41", "/%%32%65."};
  for (const std::string& a : pieces) {
    for (const std::string& b : pieces) {
      for (const std::string& c : pieces) {
        const std::string path = fmt::format("/v1{}{}{}", a, b, c);
        const std::string prefix = plain_prefix_of(path);
        EXPECT_TRUE(prefix.empty() || match_every_reading(path, {prefix}) == std::set{std::vector{true}})
            << path;
      }
    }
  }
  EXPECT_EQ(plain_prefix_of("/.well-known/keys/"), "/.well-known/keys");
}

TEST(Revoking, RemovesTheRulesThatTheGivenOneContains) {
  constexpr auto kRules = R"(["A.test", "GET a.test/v1", "a.test:22", "*.a.test", "10.0.0.0/24"])";
  EXPECT_EQ(after_revoking(kRules, "https://a.test/"), R"(["*.a.test","10.0.0.0/24"])");
  EXPECT_EQ(after_revoking(kRules, "a.test:22"), R"(["A.test","GET a.test/v1","*.a.test","10.0.0.0/24"])");
  EXPECT_EQ(after_revoking(kRules, "GET a.test"), R"(["A.test","a.test:22","*.a.test","10.0.0.0/24"])");
  EXPECT_EQ(after_revoking(kRules, "*.test"), R"(["10.0.0.0/24"])");
  EXPECT_EQ(after_revoking(R"(["10.0.0.0/24", "10.0.0.0/8"])", "10.0.0.0/16"), R"(["10.0.0.0/8"])");
  EXPECT_EQ(after_revoking(R"(["a.test", "GET a.test"])", "a.test", RuleMatch::exact), R"(["GET a.test"])");
}

TEST(Revoking, ExplainsWhatStillAllowsTheTraffic) {
  EXPECT_EQ(why_still_allowed(document_of(R"({"allow": ["*.a.test", "b.test"]})"), "x.a.test"),
            "'x.a.test' is still allowed, at least in part, by '*.a.test'");
  EXPECT_NE(why_still_allowed(document_of(R"({"default": "allow"})"), "a.test"), "");
  EXPECT_EQ(why_still_allowed(document_of(R"({"allow": ["GET a.test"]})"), "POST a.test"), "");
}

TEST(TimedRules, LapseAndCanBeExtendedOrMadePermanent) {
  const Time start = now();
  json::object document;
  add_allow_rules(document, {"a.test", "b.test"}, start + 10min);
  add_allow_rules(document, {"b.test"}, start + 20min);
  const auto allows = [&](const char* url, Time when) {
    return rules_from(document, {}, when).decide(traffic_of(url)).allowed();
  };
  EXPECT_TRUE(allows("a.test", start + 9min));
  EXPECT_FALSE(allows("a.test", start + 10min));
  EXPECT_TRUE(allows("b.test", start + 10min));
  EXPECT_EQ(rules_from(document, {}, start + 10min).next_lapse(), start + 20min);

  add_allow_rules(document, {"b.test"}, std::nullopt);
  remove_lapsed_rules(document, start + 1h);
  EXPECT_EQ(serialize(document["allow"]), R"(["b.test"])");
  EXPECT_THROW(add_allow_rules(document, {"b.test"}, start + 1h), Error);
}

TEST(Learner, KeepsMethodsPortsAndPathsButNotIds) {
  EXPECT_EQ(learned_rules({"https://pypi.test/simple/six/", "https://files.test/packages/5a/c1/six-1.0.whl",
                           "POST https://a.test/v1/orders/123", "https://a.test/v1/orders/7", "db.test:5432",
                           "http://a.test:8080/"}),
            R"(["GET,POST a.test:443/v1/orders","GET a.test:8080","db.test:5432",)"
            R"("GET files.test:443/packages","GET pypi.test:443/simple/six"])");
}

TEST(Learner, ShortensThePathsOfABusyHost) {
  Texts urls;
  for (char name = 'a'; name <= 'z'; ++name)
    urls.push_back(fmt::format("https://pypi.test/simple/{}/", name));
  EXPECT_EQ(learned_rules(urls), R"(["GET pypi.test:443/simple"])");
}

TEST(Learner, IsNeverWiderThanTheRuleThatAllowedTheTraffic) {
  EXPECT_EQ(learned_rules({"https://a.test/orders/7"}, R"({"allow": "a.test/orders/7"})"),
            R"(["GET a.test:443/orders/7"])");
  const json::object learned = learned_from(
      {"https://a.test/v1"},
      R"({"default": "ask", "deny": ["a.test/v1/admin"], "allow": [{"host": "a.test", "require_credential": true}]})");
  EXPECT_EQ(serialize(learned.at("allow")), R"([{"host":"GET a.test:443/v1","require_credential":true}])");
  EXPECT_EQ(serialize(learned.at("deny")), R"(["a.test/v1/admin"])");
  EXPECT_FALSE(learned.contains("default"));
}

TEST(Learner, KeepsADenyRuleAndACredentialUnderAWidePrefix) {
  const Rules denying = rules_of(serialize(learned_from(
      {"https://a.test/"}, R"({"default": "allow", "precedence": "allow", "deny": "a.test/admin"})")));
  EXPECT_EQ(denying.decide(traffic_of("https://a.test/admin")).reason, reason::kDenied);
  const Rules requiring = rules_of(serialize(
      learned_from({"POST https://a.test/"},
                   R"({"allow": ["a.test", {"host": "a.test/upload", "require_credential": true}]})")));
  EXPECT_TRUE(requiring.decide(traffic_of("POST https://a.test/upload")).require_credential);
  EXPECT_FALSE(requiring.decide(traffic_of("POST https://a.test/other")).require_credential);
}

TEST(Learner, KeepsTheModeOfAHostThatIsNotInspected) {
  Learner learner;
  learner.add({Traffic::Protocol::tcp, at("a.test")});
  EXPECT_EQ(serialize(learner.policy_from(
                document_of(R"({"allow": {"host": "*.test", "mode": "passthrough"}})"))["allow"]),
            R"([{"host":"a.test:443","mode":"passthrough"}])");
}

TEST(Learner, SaysWhenItHasGivenUp) {
  Learner learner;
  for (int i = 0; i < 1999; ++i) EXPECT_TRUE(learner.add(traffic_of(fmt::format("https://h{}.test", i))));
  EXPECT_FALSE(learner.add(traffic_of("https://h1.test/more")));
  EXPECT_TRUE(learner.is_complete());
  learner.add(traffic_of("https://last.test"));
  EXPECT_FALSE(learner.is_complete());
}

TEST(PolicyFiles, AreReadBackAsTheyWereWritten) {
  const json::object document = document_of(R"({
    "allow": ["GET a.test/é", {"host": "b.test", "ports": [1, 2], "until": "2030-01-02T03:04:05Z"}],
    "default": "ask",
    "headers": [{"host": "a.test", "plain_http": true, "set": {"X-Key": "\"quoted\" \\ ${e2b.secrets.key}"}}]})");
  EXPECT_EQ(parse_toml(format_toml(document), "p.toml", parse_policy), document);
}

}  // namespace
}  // namespace airlock::policy
