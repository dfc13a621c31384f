// The worker threads of a context.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/cores.hpp"
#include "base/status.hpp"

namespace gunrar {

// Work comes in two kinds. Posted work may be long and may block. A Task is a short errand for a
// thread that will wait for it; workers take those first, and the waiter runs one itself if no
// worker has, so waiting never needs a free worker. Threads start only when there is work for them.
class ThreadPool {
 public:
  class Task;

  explicit ThreadPool(unsigned max_threads) : max_threads_(max_threads) {}
  // Finishes all posted work first.
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  [[nodiscard]] const Cores& cores() const { return cores_; }
  [[nodiscard]] unsigned size() const { return max_threads_; }

  // Runs `work`, which must not throw, on a worker. Posted work starts in the order given.
  void post(std::function<void()> work);
  Task start(std::function<void()> work);
  // Calls body(0) to body(count - 1), starting them in order, on this thread and any idle workers.
  // Throws std::bad_alloc afterwards if a call did.
  void for_each(size_t count, const std::function<void(size_t)>& body);

 private:
  struct Errand;

  void add_thread();
  void wake_worker(std::unique_lock<std::mutex>& lock);
  void run_worker();

  const unsigned max_threads_;
  const Cores cores_ = Cores::of_this_process();
  std::mutex mutex_;
  std::condition_variable work_ready_;
  std::deque<std::function<void()>> posted_;
  std::deque<std::shared_ptr<Errand>> errands_;
  std::vector<std::thread> threads_;
  size_t idle_threads_ = 0;
  bool stopping_ = false;
};

class ThreadPool::Task {
 public:
  Task() = default;
  Task(Task&&) noexcept = default;
  Task& operator=(Task&& other) noexcept;
  ~Task() { abandon(); }

  [[nodiscard]] bool done() const;
  // Runs the work here unless it has started already, and says whether it did.
  bool try_run();
  // Returns once the work has run, and throws std::bad_alloc if the work did.
  void wait();
  // Drops the work if it has not started, and otherwise waits for it.
  void abandon() noexcept;

 private:
  friend class ThreadPool;
  explicit Task(std::shared_ptr<Errand> errand) : errand_(std::move(errand)) {}

  std::shared_ptr<Errand> errand_;
};

}  // namespace gunrar
