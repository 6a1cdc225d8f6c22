#include "async/condition.h"

#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "base/scope_guard.h"

namespace airlock::async {

namespace asio = boost::asio;

Task<> Condition::wait() {
  boost::system::error_code notified;
  co_await timer_.async_wait(asio::redirect_error(asio::use_awaitable, notified));
  if ((co_await asio::this_coro::cancellation_state).cancelled() != asio::cancellation_type::none) {
    throw boost::system::system_error(asio::error::operation_aborted);
  }
}

Task<> Condition::until(std::function<bool()> holds) {
  while (!holds()) co_await wait();
}

Task<> Condition::until_or_cancelled(std::function<bool()> holds) {
  const asio::cancellation_state state = co_await asio::this_coro::cancellation_state;
  boost::system::error_code notified;
  while (!holds() && state.cancelled() == asio::cancellation_type::none)
    co_await timer_.async_wait(asio::redirect_error(asio::use_awaitable, notified));
}

// This is noexcept because destructors call it. Asio declares that cancelling a timer may fail, but on Linux
// it cannot.
void Condition::notify_all() noexcept {
  try {
    timer_.cancel();
  } catch (...) {
    std::terminate();
  }
}

Mutex::Lock::~Lock() {
  if (mutex_ == nullptr) return;
  mutex_->queue_.erase(position_);
  if (mutex_->busy()) mutex_->queue_.front().notify_all();
}

Task<Mutex::Lock> Mutex::lock() {
  Lock lock(*this);
  while (lock.position_ != queue_.begin()) co_await lock.position_->wait();
  co_return lock;
}

Task<KeyedMutex::Lock> KeyedMutex::lock(std::string name) {
  std::erase_if(mutexes_, [](const auto& each) { return each.second.expired(); });
  auto mutex = mutexes_[name].lock();
  if (!mutex) mutexes_[name] = mutex = std::make_shared<Mutex>();
  Mutex::Lock lock = co_await mutex->lock();
  co_return Lock{std::move(mutex), std::move(lock)};
}

Task<> Semaphore::run(std::function<Task<>()> work) {
  {
    const auto first_waiter = co_await waiters_.lock();
    co_await released_.until([this] { return free_ > 0; });
    --free_;
  }
  const ScopeGuard leave([this] {
    ++free_;
    released_.notify_all();
  });
  co_await work();
}

}  // namespace airlock::async
