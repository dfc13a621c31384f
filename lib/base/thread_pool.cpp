#include "base/thread_pool.hpp"

#include <algorithm>
#include <system_error>

namespace gunrar {

struct ThreadPool::Errand {
  enum State : int { kQueued, kRunning, kDone };

  explicit Errand(std::function<void()> work_to_do) : work(std::move(work_to_do)) {}

  bool claim() {
    int expected = kQueued;
    return state.compare_exchange_strong(expected, kRunning);
  }

  bool try_run() {
    if (!claim()) {
      return false;
    }
    try {
      work();
    } catch (const std::exception&) {
      threw = true;
    }
    {
      const std::lock_guard lock(mutex);
      state = kDone;
    }
    finished.notify_all();
    return true;
  }

  void wait() {
    std::unique_lock lock(mutex);
    finished.wait(lock, [this] { return state == kDone; });
  }

  std::function<void()> work;
  std::atomic<int> state = kQueued;
  bool threw = false;
  std::mutex mutex;
  std::condition_variable finished;
};

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  work_ready_.notify_all();
  for (std::thread& thread : threads_) {
    thread.join();
  }
}

void ThreadPool::post(std::function<void()> work) {
  std::unique_lock lock(mutex_);
  if (threads_.empty()) {
    // Posted work has nobody else to run it, so a failure to start this thread must propagate.
    add_thread();
    ++idle_threads_;
  }
  posted_.push_back(std::move(work));
  wake_worker(lock);
}

ThreadPool::Task ThreadPool::start(std::function<void()> work) {
  auto errand = std::make_shared<Errand>(std::move(work));
  if (max_threads_ > 1) {
    std::unique_lock lock(mutex_);
    // While every worker is busy, waiters run their own errands and the husks would pile up.
    while (!errands_.empty() && errands_.front()->state != Errand::kQueued) {
      errands_.pop_front();
    }
    errands_.push_back(errand);
    wake_worker(lock);
  }
  return Task(std::move(errand));
}

void ThreadPool::for_each(size_t count, const std::function<void(size_t)>& body) {
  std::atomic<size_t> next = 0;
  const auto drain = [&] {
    for (size_t index = next++; index < count; index = next++) {
      body(index);
    }
  };
  std::vector<Task> helpers;
  for (size_t threads = 1; threads < std::min<size_t>(count, max_threads_) && next < count;
       ++threads) {
    helpers.push_back(start(drain));
  }
  drain();
  for (Task& helper : helpers) {
    helper.wait();
  }
}

void ThreadPool::add_thread() {
  threads_.reserve(threads_.size() + 1);
  threads_.push_back(cores_.start_thread([this] { run_worker(); }));
}

void ThreadPool::wake_worker(std::unique_lock<std::mutex>& lock) {
  if (idle_threads_ < posted_.size() + errands_.size() && threads_.size() < max_threads_ &&
      !stopping_) {
    try {
      add_thread();
      ++idle_threads_;
    } catch (const std::exception&) {
      // The threads that exist will get to the work.
    }
  }
  lock.unlock();
  work_ready_.notify_one();
}

void ThreadPool::run_worker() {
  std::unique_lock lock(mutex_);
  while (true) {
    work_ready_.wait(lock, [this] { return stopping_ || !errands_.empty() || !posted_.empty(); });
    --idle_threads_;
    if (!errands_.empty()) {
      const std::shared_ptr<Errand> errand = std::move(errands_.front());
      errands_.pop_front();
      lock.unlock();
      errand->try_run();
    } else if (!posted_.empty()) {
      const std::function<void()> work = std::move(posted_.front());
      posted_.pop_front();
      lock.unlock();
      work();
    } else {
      return;
    }
    lock.lock();
    ++idle_threads_;
  }
}

ThreadPool::Task& ThreadPool::Task::operator=(Task&& other) noexcept {
  abandon();
  errand_ = std::move(other.errand_);
  return *this;
}

bool ThreadPool::Task::done() const {
  return !errand_ || errand_->state == Errand::kDone;
}

bool ThreadPool::Task::try_run() {
  return errand_ && errand_->try_run();
}

void ThreadPool::Task::wait() {
  if (const std::shared_ptr<Errand> errand = std::move(errand_)) {
    if (!errand->try_run()) {
      errand->wait();
    }
    if (errand->threw) {
      throw std::bad_alloc();
    }
  }
}

void ThreadPool::Task::abandon() noexcept {
  if (const std::shared_ptr<Errand> errand = std::move(errand_); errand && !errand->claim()) {
    errand->wait();
  }
}

}  // namespace gunrar
