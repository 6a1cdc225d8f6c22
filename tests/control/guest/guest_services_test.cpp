// The guest services, against an agent that sends what each test tells it to.
#include <csignal>

#include "tests/support/control_plane_test.h"
#include "tests/support/scripted_agent.h"

namespace airlock {
namespace {

class GuestServices : public ControlPlaneTest {
 protected:
  using Agent = ScriptedAgent;

  control::GuestTarget target() {
    if (!sandbox_) sandbox_ = create({});
    return {*sandbox_, "alice"};
  }
  SandboxId id() { return target().sandbox(); }
  const guest::Request& request(size_t index) { return agent.calls().at(index).request; }
  control::CommandResult run() {
    auto process = clock.await(plane().processes.start(target(), {.argv = {"cat"}, .tag = "tag"}));
    return clock.await(plane().processes.collect(process, std::nullopt));
  }
  static http::BodySource body_of(std::string_view content) {
    return [content]() mutable { return ready(std::exchange(content, {})); };
  }
  static std::string file_event(guest::Event::Kind kind) {
    return Agent::reply([&](guest::Reply& reply) { reply.mutable_event()->set_kind(kind); });
  }
  template <class Action>
  static testing::AssertionResult breaks_protocol(const Action& action) {
    return fails(action, ErrorCode::internal, "broke the protocol");
  }

  ScriptedAgent agent{node};

 private:
  static Task<std::string_view> ready(std::string_view chunk) { co_return chunk; }

  std::optional<SandboxId> sandbox_;
};

TEST_F(GuestServices, ACommandsOutputIsCappedAndItsStartAndExitAreLogged) {
  const std::string half = Agent::output(std::string(control::CommandResult::kMaxOutputBytes / 2, 'x'));
  agent.answer(Agent::started(7) + half + half + Agent::output("more") + Agent::error_output("e") +
               Agent::exited(2));
  const control::CommandResult result = run();
  EXPECT_EQ(result.standard_output.size(), control::CommandResult::kMaxOutputBytes);
  EXPECT_EQ(result.standard_error, "e");
  EXPECT_TRUE(result.truncated);
  EXPECT_EQ(request(0).user(), "alice");
  const auto& log = plane().registry.live(id())->activity_log.entries();
  ASSERT_EQ(log.size(), 2);
  EXPECT_EQ(log[0].fields.at("command"), "cat");
  EXPECT_EQ(log[1].fields.at("status"), "exit status 2");
}

TEST_F(GuestServices, InputAndSignalsGoToTheSelectedProcess) {
  agent.answer(Agent::done());
  clock.await(
      plane().processes.send_input(target(), {.tag = "tag"}, "bytes", control::StdinAfterWrite::close));
  EXPECT_EQ(request(0).input().process().tag(), "tag");
  EXPECT_TRUE(request(0).input().then_close());
  EXPECT_EQ(agent.calls().at(0).data, "bytes");
  agent.answer(Agent::done());
  clock.await(plane().processes.send_signal(target(), {.pid = 7}, 15, control::SignalScope::group));
  EXPECT_EQ(request(1).signal().process().pid(), 7);
  EXPECT_EQ(request(1).signal().number(), 15);
  EXPECT_TRUE(request(1).signal().whole_group());
}

TEST_F(GuestServices, AFileIsWrittenListedAndRead) {
  agent.answer(Agent::entry("/a"));
  auto write = clock.await(plane().files.write(target(), {.path = "a"}, body_of("content")));
  EXPECT_EQ(clock.await(write.wait()).path, "/a");
  EXPECT_EQ(agent.calls().at(0).data, "content");
  agent.answer(Agent::entry("/a") + Agent::entry("/b") + Agent::done());
  EXPECT_EQ(clock.await(plane().files.list(target(), "/", 1)).at(1).path, "/b");
  agent.answer(Agent::opened(7) + Agent::data("ent") + Agent::done());
  auto file = clock.await(plane().files.open(target(), {.path = "a", .offset = -3}));
  EXPECT_EQ(request(2).read().offset(), -3);
  EXPECT_EQ(file.size(), 7);
  EXPECT_EQ(clock.await(file.read()), "ent");
  EXPECT_EQ(clock.await(file.read()), "");
}

TEST_F(GuestServices, AnArchiveIsUnpackedInPlaceIfTheAgentCannotStage) {
  agent.answer(Agent::failure(guest::Failure::UNSUPPORTED));
  agent.answer(Agent::failure(guest::Failure::ALREADY_EXISTS));
  agent.answer(Agent::started(7) + Agent::error_output("tar: not an archive\n") + Agent::exited(2));
  EXPECT_TRUE(
      fails([&] { clock.await(plane().archives.unpack(target(), "/dir", body_of("x"), async::forever)); },
            ErrorCode::invalid_argument, "tar: not an archive"));
  EXPECT_EQ(request(2).start().cwd(), "/dir");
}

TEST_F(GuestServices, AnAbandonedArchiveKillsItsTar) {
  agent.answer(Agent::started(7), Agent::Then::disconnect);
  agent.answer(Agent::done());
  auto tar = clock.await(plane().archives.start_packing(target(), "/dir"));
  EXPECT_TRUE(
      fails([&] { clock.await(plane().archives.read_archive(tar, nullptr)); }, ErrorCode::disconnected, ""));
  FakeClock::run_until_idle();
  EXPECT_EQ(request(1).signal().process().pid(), 7);
  EXPECT_EQ(request(1).signal().number(), SIGKILL);
}

TEST_F(GuestServices, AWatcherIsRemovedIfItsEventsWereNotDelivered) {
  const std::string one_event = file_event(guest::Event::WRITE) + Agent::done();
  agent.answer(Agent::done() + one_event + one_event);
  const std::string watcher = clock.await(plane().watchers.create(target(), {.path = "/"}));
  const auto poll = [&] { return clock.await(plane().watchers.poll(id(), watcher)); };
  poll().confirm_delivery();
  EXPECT_EQ(poll().events.at(0).kind, control::FileEvent::Kind::write);
  EXPECT_TRUE(fails(poll, ErrorCode::not_found, "watcher"));
  EXPECT_TRUE(agent.calls().at(0).closed);
}

TEST_F(GuestServices, ACellsEventsMaySpanFrames) {
  agent.answer(Agent::done() + Agent::data("{\"event\": \"accepted\"}\n{\"event\": \"stre") +
               Agent::data("am\", \"text\": \"hi\"}\n{\"event\": \"done\"}\n"));
  auto channel = clock.await(plane().interpreter.execute(id(), {.code = "print()", .language = "python"}));
  EXPECT_EQ(request(0).user(), "root");
  auto event = control::parse_cell_event(clock.await(channel.next_line()));
  EXPECT_EQ(std::get<control::CellOutput>(async::take_result(event)).text, "hi");
  EXPECT_FALSE(control::parse_cell_event(clock.await(channel.next_line())));
}

TEST_F(GuestServices, ASessionReattachesByTagAndMarksTheGap) {
  agent.answer(Agent::started(7) + Agent::output("before"), Agent::Then::disconnect);
  agent.answer(Agent::started(7) + Agent::output("after") + Agent::exited(0));
  const auto session = plane().sessions.add_for_new_process(SessionId::random_uuid(), tenant(), target(),
                                                            {.argv = {"cat"}, .tag = "tag"});
  FakeClock::run_until_idle();
  EXPECT_TRUE(agent.calls().empty());
  session->open();
  clock.await(session->changed.until([&] { return session->ended(); }));
  EXPECT_EQ(request(1).attach().tag(), "tag");
  ASSERT_EQ(session->last_sequence(), 3);
  EXPECT_EQ(session->read_after(0)->bytes, "before");
  EXPECT_FALSE(session->read_after(1)->stream);
  EXPECT_EQ(session->read_after(2)->bytes, "after");
  clock.advance(6min);
  EXPECT_EQ(plane().sessions.find(session->id), nullptr);
}

TEST_F(GuestServices, APausedSandboxGetsNoCalls) {
  clock.await(plane().sandboxes.pause(tenant(), id()));
  EXPECT_TRUE(
      fails([&] { clock.await(plane().files.stat(target(), "/")); }, ErrorCode::sandbox_gone, "not running"));
  EXPECT_TRUE(
      fails([&] { clock.await(plane().ports.connect(id(), 80)); }, ErrorCode::sandbox_gone, "not running"));
  EXPECT_TRUE(agent.calls().empty());
}

TEST_F(GuestServices, AnOutOfPlaceFirstFrameFailsEveryCallAndClosesIt) {
  const std::vector<std::function<void()>> operations = {
      [&] { run(); },
      [&] { clock.await(plane().processes.list(target())); },
      [&] { clock.await(plane().processes.resize_terminal(target(), {7}, {80, 24})); },
      [&] { clock.await(plane().files.stat(target(), "/")); },
      [&] { clock.await(plane().files.list(target(), "/", 1)); },
      [&] { clock.await(plane().files.open(target(), {"/"})); },
      [&] { clock.await(plane().archives.unpack(target(), "/", body_of(""), async::forever)); },
      [&] { clock.await(plane().watchers.stream(target(), {"/"})); },
      [&] { clock.await(plane().ports.connect(id(), 80)); }};
  for (const std::string& frame : {Agent::exited(0), Agent::data("x"), encode_frame(200, "?"),
                                   encode_frame(FrameKind::message, "\xff")}) {
    for (const auto& operation : operations) {
      agent.answer(frame);
      EXPECT_TRUE(breaks_protocol(operation));
      EXPECT_TRUE(agent.calls().back().closed);
    }
  }
}

TEST_F(GuestServices, AnOutOfPlaceFrameFailsAStreamThatHasBegun) {
  for (const std::string& frame :
       {Agent::started(8), Agent::done(), Agent::data("x"), encode_frame(200, "?")}) {
    agent.answer(Agent::started(7) + frame + Agent::exited(0));
    EXPECT_TRUE(breaks_protocol([&] { run(); }));
  }
  agent.answer(Agent::opened(1) + Agent::output("x"));
  auto file = clock.await(plane().files.open(target(), {"/"}));
  EXPECT_TRUE(breaks_protocol([&] { clock.await(file.read()); }));
  agent.answer(Agent::done() + file_event(guest::Event::UNSPECIFIED));
  auto watch = clock.await(plane().watchers.stream(target(), {"/"}));
  EXPECT_TRUE(breaks_protocol([&] { clock.await(watch.next()); }));
  agent.answer(Agent::reply([](guest::Reply& reply) { reply.mutable_process(); }) + Agent::done());
  EXPECT_TRUE(breaks_protocol([&] { clock.await(plane().processes.list(target())); }));
  EXPECT_TRUE(breaks_protocol([] { control::parse_cell_event(R"({"event": "accepted"})"); }));
}

}  // namespace

}  // namespace airlock
