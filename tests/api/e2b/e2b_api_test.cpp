// E2B's routes and the proxy to a sandbox's ports, on a fake node.
#include "api/e2b/interpreter_events.h"
#include "tests/api/api_test.h"

namespace airlock {
namespace {

class E2bApi : public ApiTest {
 protected:
  using Agent = ScriptedAgent;

  Response create_sandbox(const std::string& body = R"({"templateID": "base"})") {
    return send("POST", "/v2/sandboxes", body);
  }
  static http::Headers envd_headers(const Response& sandbox) {
    return {{"E2b-Sandbox-Id", sandbox.text("/sandboxID")},
            {"X-Access-Token", sandbox.text("/envdAccessToken")}};
  }
  Response start_process(const Response& sandbox, const char* timeout_ms = "0") {
    http::Headers headers = envd_headers(sandbox);
    headers.add("Connect-Timeout-Ms", timeout_ms);
    return send("POST", "/process.Process/Start", connect_frame(R"({"process": {"cmd": "ls"}})"), headers);
  }
  static std::string connect_frame(std::string_view text) {
    return encode_frame(api::e2b::kPlainFrame, text);
  }
};

TEST_F(E2bApi, ASandboxIsCreatedListedPausedConnectedAndKilled) {
  const Response created = create_sandbox(R"({"templateID": "base", "metadata": {"a": "b"}})");
  ASSERT_EQ(created.status, 201);
  const std::string path = "/sandboxes/" + created.text("/sandboxID");
  EXPECT_EQ(send("GET", "/v2/sandboxes?metadata=a%3Db").at("/0/sandboxID"), created.at("/sandboxID"));
  EXPECT_EQ(send("GET", "/v2/sandboxes?metadata=a%3Dc").body, "[]");
  EXPECT_EQ(send("POST", path + "/pause").status, 204);
  EXPECT_TRUE(node.vms.empty());
  EXPECT_EQ(send("GET", path).at("/state"), "paused");
  EXPECT_EQ(send("POST", path + "/timeout", R"({"timeout": 9})").status, 404);
  EXPECT_EQ(send("POST", path + "/connect").status, 201);
  EXPECT_EQ(send("POST", path + "/connect").status, 200);
  EXPECT_EQ(send("DELETE", path).status, 204);
  EXPECT_EQ(send("GET", path).status, 404);
}

TEST_F(E2bApi, ASandboxEndsAtItsTimeout) {
  const Response created = create_sandbox(R"({"templateID": "base", "timeout": 60})");
  clock.advance(50s);
  EXPECT_EQ(send("GET", "/health", "", envd_headers(created)).status, 204);
  clock.advance(11s);
  const Response gone = send("GET", "/health", "", envd_headers(created));
  EXPECT_EQ(gone.status, 502);
  EXPECT_EQ(gone.at("/message"), "The sandbox was not found");
}

TEST_F(E2bApi, EachKindOfBadRequestHasItsStatus) {
  EXPECT_EQ(create_sandbox(R"({"templateID": "missing"})").at("/code"), 404);
  EXPECT_EQ(create_sandbox(R"({"templateID": "base", "denyOut": []})").at("/code"), 400);
  EXPECT_EQ(send("GET", "/teams").status, 501);
  node.fail_next("create", ErrorCode::at_capacity);
  EXPECT_EQ(create_sandbox().status, 503);
  api_key.clear();
  EXPECT_EQ(create_sandbox().status, 401);
  EXPECT_TRUE(node.vms.empty());
}

TEST_F(E2bApi, ATokenOpensOnlyItsOwnSandbox) {
  const Response first = create_sandbox();
  const Response second = create_sandbox();
  const http::Headers mixed = {{"E2b-Sandbox-Id", first.text("/sandboxID")},
                               {"X-Access-Token", second.text("/envdAccessToken")}};
  EXPECT_EQ(send("POST", "/filesystem.Filesystem/Stat", "{}", mixed).at("/code"), "unauthenticated");
  EXPECT_TRUE(agent.calls().empty());
  agent.answer(Agent::entry("/home/user"));
  EXPECT_EQ(send("POST", "/filesystem.Filesystem/Stat", "{}", envd_headers(first)).at("/entry/name"), "user");
}

TEST_F(E2bApi, ACommandIsStreamedAsConnectEvents) {
  agent.answer(Agent::started(7) + Agent::output("hi") + Agent::exited(0));
  EXPECT_EQ(start_process(create_sandbox()).body,
            connect_frame(R"({"event":{"start":{"pid":7}}})") +
                connect_frame(R"({"event":{"data":{"stdout":"aGk="}}})") +
                connect_frame(R"({"event":{"end":{"exitCode":0,"exited":true,"status":"exit status 0"}}})") +
                encode_frame(api::e2b::kLastFrame, "{}"));
}

TEST_F(E2bApi, ACommandTimesOutEvenIfTheGuestNeverReportsIt) {
  agent.answer(Agent::started(7));
  EXPECT_NE(start_process(create_sandbox(), "5000").body.find("deadline_exceeded"), std::string::npos);
  EXPECT_EQ(agent.calls().at(0).request.start().timeout_ms(), 5000);
}

TEST_F(E2bApi, ARequestToAPortReachesTheGuestWithoutAirlocksCredentials) {
  const Response sandbox = create_sandbox();
  http::Headers headers = envd_headers(sandbox);
  headers.add("E2b-Sandbox-Port", "8080");
  agent.answer(Agent::done() +
               Agent::data("HTTP/1.1 200 OK\r\nContent-Length: 2\r\nSet-Cookie: a=b\r\n\r\nhi"));
  const Response response = send("GET", "/page", "", headers);
  EXPECT_EQ(response.body, "hi");
  EXPECT_FALSE(response.headers.find("Set-Cookie"));
  EXPECT_FALSE(response.headers.find("Access-Control-Allow-Origin"));
  const auto& call = agent.calls().at(0);
  EXPECT_EQ(call.request.dial().port(), 8080);
  EXPECT_TRUE(call.data.starts_with("GET /page HTTP/1.1\r\n"));
  EXPECT_EQ(call.data.find(api_key), std::string::npos);
  EXPECT_EQ(call.data.find(sandbox.text("/envdAccessToken")), std::string::npos);
}

TEST_F(E2bApi, APrivatePortNeedsTheTrafficToken) {
  const Response sandbox =
      create_sandbox(R"({"templateID": "base", "network": {"allowPublicTraffic": false}})");
  const Response response =
      send("GET", "/", "", {{"E2b-Sandbox-Id", sandbox.text("/sandboxID")}, {"E2b-Sandbox-Port", "8080"}});
  EXPECT_EQ(response.status, 403);
  EXPECT_EQ(response.headers.find("Access-Control-Allow-Origin"), "*");
  EXPECT_TRUE(agent.calls().empty());
}

TEST(InterpreterEvents, BecomeTheAsciiLinesThatE2bsClientsRead) {
  using api::e2b::translate_event;
  const auto line = [](std::string text) { return std::move(text) + "\n"; };
  EXPECT_EQ(translate_event(R"({"event": "started", "count": 3})"),
            line(R"({"type":"number_of_executions","execution_count":3})"));
  EXPECT_EQ(translate_event(R"({"event": "error", "name": "E", "value": "\u00e9", "traceback": "t"})"),
            line(R"({"type":"error","name":"E","value":"\u00e9","traceback":"t"})"));
  EXPECT_EQ(translate_event(
                R"({"event": "display", "main": true, "data": {"text/plain": "'a'", "x/json": "1.10"}})"),
            line(R"({"type":"result","is_main_result":true,"text":"a","extra":{"x/json":1.10}})"));
  const auto output = translate_event(R"({"event": "stream", "name": "stderr", "text": "hi"})");
  EXPECT_TRUE(output.value_or("").starts_with(R"({"type":"stderr","text":"hi","timestamp":)"));
  EXPECT_EQ(translate_event(R"({"event": "done"})"), std::nullopt);
}

}  // namespace

}  // namespace airlock
