// Coroutines on the process's one event loop. Nothing on the loop may block: offload() is for that.
//
// A task is cancelled by losing a race. Its pending wait throws, as does each later co_await, so whatever
// must be undone belongs in a destructor or a Guard.
#pragma once

#include <boost/asio/awaitable.hpp>
#include <boost/asio/io_context.hpp>
#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "base/error.h"

namespace airlock {

template <class T = void>
using Task = boost::asio::awaitable<T>;

using Duration = std::chrono::steady_clock::duration;
using namespace std::chrono_literals;

namespace async {

boost::asio::io_context& loop();

// Turns the loop until the task ends.
void run(Task<> task);

// Lets a task run by itself. If it throws, the error is logged under `what`.
void detach(std::string what, Task<> task);

Task<> sleep(Duration duration);
Task<> forever();

// Ends as the first of the two ends, once the other has been cancelled and has unwound.
Task<> race(Task<> a, Task<> b);
// Ends when both have. If one throws, the other is cancelled.
Task<> both(Task<> a, Task<> b);

// Runs to its end even if the caller is cancelled meanwhile.
Task<> shielded(Task<> task);

// Throws "<what> took more than ..." when the limit passes.
Task<> within(Duration limit, std::string what, Task<> task);

// Returns the error that the task threw, for callers that have to await something to handle it. Its
// rethrow() throws the very exception again.
Task<std::optional<Error>> attempt(Task<> task);

template <class T>
Task<> keep_result(Task<T> task, std::optional<T>& result) {
  result.emplace(co_await std::move(task));
}

template <class T>
T take_result(std::optional<T>& result) {
  if (!result) throw Error(Fault::internal, "a task ended without its result");
  return std::move(*result);
}

template <class T>
Task<T> within(Duration limit, std::string what, Task<T> task) {
  std::optional<T> result;
  co_await within(limit, std::move(what), keep_result(std::move(task), result));
  co_return take_result(result);
}

template <class T>
Task<T> shielded(Task<T> task) {
  std::optional<T> result;
  co_await shielded(keep_result(std::move(task), result));
  co_return take_result(result);
}

// Threads for work that blocks. The work is never abandoned, so it may refer to its caller's variables.
class Workers {
 public:
  explicit Workers(size_t count);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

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

Workers& shared_workers();

template <class Work>
auto offload(Work work) {
  return shared_workers().run(std::move(work));
}

}  // namespace async
}  // namespace airlock
