#include <latch>

#include "async/condition.h"
#include "async/task_scope.h"
#include "async/tcp.h"
#include "base/process.h"
#include "base/scope_guard.h"
#include "tests/support/support.h"

namespace airlock::async {
namespace {

Task<> hang(bool& unwound) {
  const ScopeGuard note([&] { unwound = true; });
  co_await forever();
}

Task<> fail_soon() {
  co_await sleep(0s);
  throw Error(ErrorCode::conflict, "the first error");
}

TEST(Race, TheLoserUnwindsBeforeTheRaceEnds) {
  bool unwound = false;
  await(race(hang(unwound), sleep(0s)));
  EXPECT_TRUE(unwound);
}

TEST(Race, AnErrorCancelsTheOtherTaskAndPropagates) {
  for (const auto combine : {race, both}) {
    bool unwound = false;
    EXPECT_TRUE(
        fails([&] { await(combine(hang(unwound), fail_soon())); }, ErrorCode::conflict, "first error"));
    EXPECT_TRUE(unwound);
  }
}

Task<> wait_without_throwing(std::optional<bool>& slept) { slept = co_await try_sleep(1h); }

Task<> watch_without_throwing(Condition& condition, bool& returned) {
  co_await condition.until_or_cancelled([] { return false; });
  returned = true;
}

TEST(Race, ALoserThatAskedForItReturnsInsteadOfThrowing) {
  std::optional<bool> slept;
  await(race(wait_without_throwing(slept), sleep(0s)));
  EXPECT_EQ(slept, false);
  EXPECT_TRUE(await(try_sleep(0s)));

  Condition condition;
  bool returned = false;
  await(race(watch_without_throwing(condition, returned), sleep(0s)));
  EXPECT_TRUE(returned);
}

TEST(Race, ATimeoutNamesTheOperation) {
  EXPECT_TRUE(
      fails([] { await(with_timeout(1ms, "waiting", forever())); }, ErrorCode::timed_out, "waiting took"));
}

Task<> finish_late(bool& finished) {
  co_await sleep(5ms);
  finished = true;
}

TEST(Race, AShieldedTaskRunsToItsEnd) {
  bool finished = false;
  await(race(shielded(finish_late(finished)), sleep(0s)));
  EXPECT_TRUE(finished);
}

Task<> lock_and_append(Mutex& mutex, std::string& order, char name) {
  const auto lock = co_await mutex.lock();
  order += name;
}

TEST(Mutex, WaitersAreServedInOrderAndACancelledWaiterIsSkipped) {
  Mutex mutex;
  Condition give_up;
  TaskScope tasks;
  std::string order;
  std::optional held(await(mutex.lock()));
  for (const char name : {'a', 'b', 'c'}) {
    tasks.spawn("a waiter",
                race(lock_and_append(mutex, order, name), name == 'b' ? give_up.wait() : forever()));
    settle();
  }
  give_up.notify_all();
  settle();
  EXPECT_EQ(order, "");
  held.reset();
  settle();
  EXPECT_EQ(order, "ac");
  EXPECT_FALSE(mutex.busy());
  await(tasks.close());
}

TEST(Attempt, ARethrownErrorKeepsItsType) {
  struct Special : Error {
    Special() : Error(ErrorCode::conflict, "special") {}
  };
  const auto fail = []() -> Task<> {
    co_await sleep(0s);
    throw Special();
  };
  const auto pass_on = [](Task<> task) -> Task<> {
    if (const std::optional<Error> error = co_await attempt(std::move(task))) error->rethrow();
  };
  EXPECT_THROW(run(pass_on(pass_on(fail()))), Special);
}

TEST(WithTimeout, BeingCancelledIsNeitherSuccessNorATimeout) {
  std::optional<Error> outcome;
  const auto wait_long = [&]() -> Task<> {
    outcome = co_await attempt(with_timeout(1h, "waiting", forever()));
  };
  await(race(sleep(1ms), wait_long()));
  EXPECT_EQ(outcome.value_or(Error(ErrorCode::timed_out, "")).code(), ErrorCode::internal);
}

TEST(ThreadPool, WorkThatWaitsForOtherWorkGetsAThreadOfItsOwn) {
  ThreadPool workers(2);
  std::latch all_there(2);
  std::array<pid_t, 2> threads{};
  const auto meet = [&](pid_t& thread) {
    return workers.run([&] {
      thread = ::gettid();
      all_there.arrive_and_wait();
    });
  };
  await(both(meet(threads[0]), meet(threads[1])));
  EXPECT_NE(threads[0], threads[1]);
}

TEST(ThreadPool, ResultsAndErrorsComeBackToTheLoop) {
  EXPECT_NE(await(offload([] { return ::gettid(); })), ::gettid());
  const auto refuse = [] { throw Error(ErrorCode::no_space, "full"); };
  EXPECT_TRUE(fails([&] { await(offload(refuse)); }, ErrorCode::no_space, "full"));
}

TEST(Endpoint, OnlyLoopbackCountsAsLoopback) {
  for (const char* text : {"127.0.0.1:1", "[::1]:1"}) EXPECT_TRUE(Endpoint::parse(text).is_loopback());
  for (const char* text : {"0.0.0.0:1", "[::]:1"}) EXPECT_FALSE(Endpoint::parse(text).is_loopback());
  for (const char* text : {"7700", ":7700", "127.0.0.1:65536"}) {
    EXPECT_TRUE(fails([&] { Endpoint::parse(text); }, ErrorCode::invalid_argument, "not an address"));
  }
}

TEST(ThreadPool, AProgramStartedByAWorkerHasNoSignalBlocked) {
  EXPECT_EQ(await(offload([] { return run_program({"/bin/grep", "SigBlk", "/proc/self/status"}); })),
            "SigBlk:\t0000000000000000\n");
}

}  // namespace
}  // namespace airlock::async
