// What is derived from an egress log, and what a gateway's questions are allowed to say.
#include <fmt/format.h>

#include "node/egress/blocked_traffic.h"
#include "node/egress/egress_json.h"
#include "node/egress/questions.h"
#include "tests/support/policy_support.h"

namespace airlock::node {
namespace {

using policy::rules_of;

egress::Record request_record(const std::string& host, const std::string& path = "/",
                              const char* reason = "") {
  egress::Record record;
  record.set_kind(egress::Record::REQUEST);
  record.set_host(host);
  record.set_port(443);
  record.set_method("GET");
  record.set_path(path);
  record.set_reason(reason);
  return record;
}

egress::Record refused_lookup(const std::string& host) {
  egress::Record record;
  record.set_host(host);
  record.set_reason("not_allowed");
  return record;
}

TEST(EgressLog, ACopyLearnsWhatTheOriginalDidAfterOldRecordsHaveGone) {
  EgressLog log;
  log.add(request_record("early.test", "/once"));
  for (int i = 0; i < 3000; ++i) log.add(request_record("busy.test", "/poll"));
  EgressLog copy;
  for (const EgressRecord& record : egress_records_from(to_json(log.after(0)))) copy.keep(record);
  EXPECT_EQ(copy.after(0).size(), 1002);
  EXPECT_EQ(serialize(copy.learner().policy_from({})["allow"]),
            R"(["GET busy.test:443/poll","GET early.test:443/once"])");
}

TEST(EgressLog, NumbersGrowPastRecordsThatWereLost) {
  EgressLog saved;
  saved.add(request_record("a.test"));
  EgressLog served = saved;
  for (int i = 0; i < 5000; ++i) served.add(request_record("a.test"));
  saved.skip_lost_sequences();
  EXPECT_GT(saved.add(request_record("a.test")).sequence, served.last_sequence());
}

TEST(BlockedTraffic, IsJudgedByThePresentRules) {
  EgressLog log;
  log.add(refused_lookup("a.test"));
  log.add(request_record("a.test", "/1", "not_allowed"));
  log.add(request_record("a.test", "/2", "not_allowed"));
  log.add(request_record("down.test", "/", "upstream"));
  const boost::json::array blocked = find_blocked_traffic(log.after(0), rules_of("{}"));
  ASSERT_EQ(blocked.size(), 1);
  EXPECT_EQ(blocked[0].at("count"), 2);
  EXPECT_EQ(blocked[0].at("offers").at(0).at("rule"), "a.test");

  EXPECT_TRUE(find_blocked_traffic(log.after(0), rules_of(R"({"allow": "a.test"})")).empty());
  const auto denied = find_blocked_traffic(log.after(0), rules_of(R"({"deny": "a.test"})")).at(0);
  EXPECT_EQ(denied.at("reason"), "denied");
  EXPECT_TRUE(denied.at("offers").as_array().empty());
}

TEST(BlockedTraffic, ANameThatResolvedIntoADeniedRangeStaysBlocked) {
  EgressLog log;
  egress::Record record = request_record("a.test", "/", "denied");
  record.set_why("the rule '93.184.0.0/16' denies it");
  log.add(record);
  EXPECT_EQ(
      find_blocked_traffic(log.after(0), rules_of(R"({"allow": "a.test", "deny": "93.184.0.0/16"})")).size(),
      1);
  EXPECT_EQ(find_blocked_traffic(log.after(0), rules_of(R"({"allow": "a.test"})")).size(), 0);
}

TEST(BlockedTraffic, ALookupAppearsOnlyOnceNoConnectionHasFollowed) {
  EgressLog log;
  log.add(refused_lookup("a.test"));
  boost::json::array blocked = find_blocked_traffic(log.after(0), rules_of("{}"));
  hide_recent_lookups(blocked, now() + 1min);
  EXPECT_EQ(blocked.size(), 1);
  hide_recent_lookups(blocked, now() - 1min);
  EXPECT_EQ(blocked.size(), 0);
}

TEST(Questions, FromAHostileGatewayAreFewAndHoldNothingButPlainText) {
  egress::Questions message;
  for (int i = 0; i < 100; ++i) {
    egress::Question& question = *message.add_open();
    question.set_protocol(3);
    question.set_host(i == 0 ? "a.test\nSandbox wants" : "a.test");
    question.set_port(443);
    question.set_method("GET \x1b[2J");
    question.set_path("/\r\n\xc2\xa0" + std::string(5000, 'x'));
    question.set_expires_at(INT64_MAX);
  }
  const std::vector<Question> questions = questions_from(message);
  ASSERT_EQ(questions.size(), egress::MAX_QUESTIONS - 1);
  const boost::json::object shown = to_json(questions.front(), rules_of(R"({"default": "ask"})"));
  EXPECT_EQ(shown.at("method"), "GET%20%1B[2J");
  EXPECT_TRUE(shown.at("path").as_string().starts_with("/%0D%0A%C2%A0xx"));
  EXPECT_LT(shown.at("path").as_string().size(), 310);
}

}  // namespace
}  // namespace airlock::node
