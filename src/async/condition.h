// Synchronization between tasks on the event loop.
#pragma once

#include <boost/asio/steady_timer.hpp>
#include <list>
#include <map>

#include "async/task.h"

namespace airlock::async {

class Condition {
 public:
  // Waits until the next notify_all().
  Task<> wait();
  Task<> until(std::function<bool()> holds);
  // Like until(), but it returns if it is cancelled. try_sleep() gives the reason.
  Task<> until_or_cancelled(std::function<bool()> holds);
  void notify_all() noexcept;

 private:
  boost::asio::steady_timer timer_{loop(), boost::asio::steady_timer::time_point::max()};
};

// A fair mutex: tasks get the lock in the order in which they asked for it.
class Mutex {
 public:
  class Lock {
   public:
    explicit Lock(Mutex& mutex) : mutex_(&mutex), position_(mutex.queue_.emplace(mutex.queue_.end())) {}
    Lock(Lock&& other) noexcept : mutex_(std::exchange(other.mutex_, nullptr)), position_(other.position_) {}
    Lock& operator=(Lock&&) = delete;
    ~Lock();

   private:
    friend Mutex;
    Mutex* mutex_;
    std::list<Condition>::iterator position_;
  };

  Task<Lock> lock();
  // Whether a task holds the lock or is waiting for it.
  [[nodiscard]] bool busy() const { return !queue_.empty(); }

 private:
  std::list<Condition> queue_;
};

// One mutex for each name. A mutex exists only while a task holds it or waits for it.
class KeyedMutex {
 public:
  struct Lock {
    std::shared_ptr<Mutex> mutex;
    Mutex::Lock lock;
  };

  Task<Lock> lock(std::string name);

 private:
  std::map<std::string, std::weak_ptr<Mutex>> mutexes_;
};

// Limits how many tasks run at once. Waiting tasks are admitted in order of arrival.
class Semaphore {
 public:
  explicit Semaphore(size_t permits) : free_(permits) {}

  Task<> run(std::function<Task<>()> work);
  [[nodiscard]] bool full() const { return free_ == 0; }

 private:
  size_t free_;
  Mutex waiters_;
  Condition released_;
};

}  // namespace airlock::async
