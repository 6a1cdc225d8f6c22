// Coroutines on the process's single event loop. A Task is a lazy coroutine: it runs when it is awaited, or
// when a TaskScope spawns it.
//
// All tasks run on one thread, so they share state without locks, and can be interleaved only at a co_await.
// Nothing on the loop may block. Blocking work goes to offload() or offload_bulk().
//
// Every task has an owner: the task that awaits it, or a TaskScope. race(), both() and with_timeout() return
// only after all of their tasks have unwound, so a task may refer to its caller's variables.
//
// A task is cancelled when it loses a race or its scope closes. Its pending wait then throws, and so does
// every later co_await. Cleanup must therefore be in a destructor or a ScopeGuard.
#pragma once

#include <boost/asio/awaitable.hpp>
#include <boost/asio/io_context.hpp>
#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "base/clock.h"
#include "base/error.h"

namespace airlock {

template <class T = void>
using Task = boost::asio::awaitable<T>;

using Duration = std::chrono::steady_clock::duration;
using namespace std::chrono_literals;

namespace async {

boost::asio::io_context& loop();

// Runs the event loop until the task ends.
void run(Task<> task);

// Where sleep() and with_timeout() get their timers. A test installs a fake one, to skip ahead in time.
class TimerSource {
 public:
  TimerSource() = default;
  TimerSource(const TimerSource&) = delete;
  TimerSource& operator=(const TimerSource&) = delete;
  virtual ~TimerSource() = default;

  // Throws if it is cancelled.
  virtual Task<> sleep(Duration duration) = 0;
};
// Null restores the real timers.
void use_timer_source(TimerSource* source);

Task<> sleep(Duration duration);
// Returns false if it is cancelled, where sleep() throws. For the task that nearly always loses a race, since
// the exception would cost more than the rest of the race.
Task<bool> try_sleep(Duration duration);
Task<> forever();
// For use after attempt(), which also catches a cancellation.
Task<> throw_if_cancelled();

// Ends with the result of the first task to end, after the other has been cancelled and has unwound.
Task<> race(Task<> a, Task<> b);
// Ends when both tasks have ended. If one throws, the other is cancelled.
Task<> both(Task<> a, Task<> b);

// Runs the task to its end, even if the caller is cancelled meanwhile.
Task<> shielded(Task<> task);

// Throws "<what> took more than ..." when the limit passes.
Task<> with_timeout(Duration limit, std::string what, Task<> task);

// Returns the error that the task threw, for callers that must co_await while handling it, which a catch
// block cannot do. Error::rethrow() throws the original exception again.
Task<std::optional<Error>> attempt(Task<> task);

template <class T>
Task<> store_result(Task<T> task, std::optional<T>& result) {
  result.emplace(co_await std::move(task));
}

template <class T>
T take_result(std::optional<T>& result) {
  if (!result) throw Error(ErrorCode::internal, "a task ended without its result");
  return std::move(*result);
}

template <class T>
Task<T> with_timeout(Duration limit, std::string what, Task<T> task) {
  std::optional<T> result;
  co_await with_timeout(limit, std::move(what), store_result(std::move(task), result));
  co_return take_result(result);
}

template <class T>
Task<T> shielded(Task<T> task) {
  std::optional<T> result;
  co_await shielded(store_result(std::move(task), result));
  co_return take_result(result);
}

// Threads for blocking work. The work is never abandoned, so it may refer to its caller's variables.
class ThreadPool {
 public:
  explicit ThreadPool(size_t count);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  template <class Work, class Result = std::invoke_result_t<Work&>>
  Task<Result> run(Work work) {
    if constexpr (std::is_void_v<Result>) {
      co_await run_erased(std::ref(work));
    } else {
      std::optional<Result> result;
      co_await run_erased([&] { result.emplace(work()); });
      co_return take_result(result);
    }
  }

 private:
  Task<> run_erased(std::function<void()> work);

  struct Pool;
  std::unique_ptr<Pool> pool_;
};

// The calls that any ThreadPool has queued or is running. The loop is not idle while there are some.
size_t blocking_calls();

// Two shared pools, so that a queue of long copies never delays a short call.
ThreadPool& short_work_pool();
ThreadPool& bulk_work_pool();

// For blocking work that takes about the same short time whatever the data: a stat, a rename, a small file.
template <class Work>
auto offload(Work work) {
  return short_work_pool().run(std::move(work));
}

// For blocking work that grows with the data: copying, hashing or deleting a disk or a memory file.
template <class Work>
auto offload_bulk(Work work) {
  return bulk_work_pool().run(std::move(work));
}

}  // namespace async
}  // namespace airlock
