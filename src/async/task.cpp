#include "async/task.h"

#include <fmt/format.h>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/experimental/parallel_group.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <csignal>
#include <thread>

#include "base/scope_guard.h"

namespace airlock::async {
namespace {

namespace asio = boost::asio;

TimerSource* timer_source = nullptr;
size_t blocking_call_count = 0;

struct PairResult {
  bool a_was_first;
  // In the order in which the tasks ended.
  std::array<std::exception_ptr, 2> errors;
};

template <class Rule>
Task<PairResult> run_pair(Task<> a, Task<> b, Rule rule) {
  auto group = asio::experimental::make_parallel_group(asio::co_spawn(loop(), std::move(a), asio::deferred),
                                                       asio::co_spawn(loop(), std::move(b), asio::deferred));
  const auto [order, of_a, of_b] = co_await std::move(group).async_wait(rule, asio::use_awaitable);
  co_return order[0] == 0 ? PairResult{true, {of_a, of_b}} : PairResult{false, {of_b, of_a}};
}

Task<> await_limit(Duration limit) { co_await try_sleep(limit); }

}  // namespace

asio::io_context& loop() {
  // Never destroyed, because objects with static lifetime may still own timers or sockets at exit.
  static auto* const context = new asio::io_context(1);
  return *context;
}

void run(Task<> task) {
  std::exception_ptr failure;
  asio::co_spawn(loop(), std::move(task), [&](const std::exception_ptr& error) {
    failure = error;
    loop().stop();
  });
  loop().restart();
  loop().run();
  if (failure) std::rethrow_exception(failure);
}

void use_timer_source(TimerSource* source) { timer_source = source; }

Task<> sleep(Duration duration) {
  if (timer_source != nullptr) co_return co_await timer_source->sleep(duration);
  asio::steady_timer timer(loop(), duration);
  co_await timer.async_wait(asio::use_awaitable);
}

Task<bool> try_sleep(Duration duration) {
  if (timer_source != nullptr) co_return !co_await attempt(timer_source->sleep(duration));
  asio::steady_timer timer(loop(), duration);
  boost::system::error_code cancelled;
  co_await timer.async_wait(asio::redirect_error(asio::use_awaitable, cancelled));
  co_return !cancelled;
}

Task<> forever() {
  asio::steady_timer timer(loop(), asio::steady_timer::time_point::max());
  co_await timer.async_wait(asio::use_awaitable);
}

// Asio checks for cancellation at every co_await, so the body has nothing to do.
Task<> throw_if_cancelled() { co_return; }

Task<> race(Task<> a, Task<> b) {
  const PairResult ended = co_await run_pair(std::move(a), std::move(b), asio::experimental::wait_for_one());
  if (ended.errors[0]) std::rethrow_exception(ended.errors[0]);
}

Task<> both(Task<> a, Task<> b) {
  const PairResult ended =
      co_await run_pair(std::move(a), std::move(b), asio::experimental::wait_for_one_error());
  for (const auto& error : ended.errors) {
    if (error) std::rethrow_exception(error);
  }
}

Task<> shielded(Task<> task) {
  co_await asio::co_spawn(loop(), std::move(task),
                          asio::bind_cancellation_slot(asio::cancellation_slot(), asio::use_awaitable));
}

Task<> with_timeout(Duration limit, std::string what, Task<> task) {
  const PairResult ended =
      co_await run_pair(std::move(task), await_limit(limit), asio::experimental::wait_for_one());
  if (ended.errors[0]) std::rethrow_exception(ended.errors[0]);
  if (ended.a_was_first) co_return;
  if ((co_await asio::this_coro::cancellation_state).cancelled() != asio::cancellation_type::none)
    throw boost::system::system_error(asio::error::operation_aborted);
  throw Error(ErrorCode::timed_out,
              fmt::format("{} took more than {:g} s", what, std::chrono::duration<double>(limit).count()));
}

Task<std::optional<Error>> attempt(Task<> task) {
  try {
    co_await std::move(task);
    co_return std::nullopt;
  } catch (const std::exception& error) {
    co_return as_error(error);
  }
}

// A thread is started only when work would otherwise wait, so a mostly idle process has few threads.
struct ThreadPool::Pool {
  explicit Pool(size_t its_limit) : limit(its_limit) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() { queue.stop(); }

  // The new thread blocks every signal, so that signals go to the event loop's thread.
  void add_thread() {
    sigset_t all;
    sigset_t before;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &before);
    const ScopeGuard restore([&] { ::pthread_sigmask(SIG_SETMASK, &before, nullptr); });
    try {
      threads.emplace_back([this] { queue.run(); });
    } catch (const std::system_error&) {
      // The work can wait for an existing thread.
      if (threads.empty()) throw;
    }
  }

  size_t limit;
  size_t busy = 0;
  asio::io_context queue;
  asio::executor_work_guard<asio::io_context::executor_type> keep_waiting = asio::make_work_guard(queue);
  std::vector<std::jthread> threads;
};

ThreadPool::ThreadPool(size_t count) : pool_(std::make_unique<Pool>(count)) {}

ThreadPool::~ThreadPool() = default;

Task<> ThreadPool::run_erased(std::function<void()> work) {
  if (pool_->threads.size() < std::min(pool_->busy + 1, pool_->limit)) pool_->add_thread();
  ++pool_->busy;
  ++blocking_call_count;
  const ScopeGuard done([this] {
    --pool_->busy;
    --blocking_call_count;
  });
  const auto start = [&](auto resume) {
    asio::post(pool_->queue,
               [&work, busy = asio::make_work_guard(loop()), resume = std::move(resume)]() mutable {
                 std::exception_ptr failure;
                 try {
                   work();
                 } catch (...) {
                   failure = std::current_exception();
                 }
                 asio::post(loop(), [failure = std::move(failure), resume = std::move(resume)]() mutable {
                   resume(failure);
                 });
               });
  };
  co_await asio::async_initiate<decltype(asio::use_awaitable), void(std::exception_ptr)>(start,
                                                                                         asio::use_awaitable);
}

size_t blocking_calls() { return blocking_call_count; }

// Neither pool is destroyed: a forked child that exits has none of the threads to join.
ThreadPool& short_work_pool() {
  static auto* const pool = new ThreadPool(8);
  return *pool;
}

ThreadPool& bulk_work_pool() {
  static auto* const pool = new ThreadPool(8);
  return *pool;
}

}  // namespace airlock::async
