// Lets a job that works for a reader run the source's callbacks only during the reader's calls.
#pragma once

#include <condition_variable>
#include <mutex>
#include <utility>

#include "scheduling/work_queue.hpp"

namespace gunrar {

// It starts closed. One thread at a time may be inside.
class InputGate {
 public:
  // For the reader. Says whether the job has been turned away meanwhile, and so has to be woken.
  [[nodiscard]] bool open() {
    const std::lock_guard lock(mutex_);
    is_open_ = true;
    return std::exchange(has_refused_, false);
  }
  // Returns once the job has left.
  void close() {
    std::unique_lock lock(mutex_);
    is_open_ = false;
    if (is_entered_) {
      lock.unlock();
      const Blocking blocking;
      std::unique_lock waiting(mutex_);
      left_.wait(waiting, [this] { return !is_entered_; });
    }
  }

  // For the job, which leaves before its step ends.
  [[nodiscard]] bool try_enter() {
    const std::lock_guard lock(mutex_);
    has_refused_ = !is_open_;
    is_entered_ = is_open_;
    return is_entered_;
  }
  void leave() {
    const std::lock_guard lock(mutex_);
    is_entered_ = false;
    left_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable left_;
  bool is_open_ = false, is_entered_ = false, has_refused_ = false;
};

}  // namespace gunrar
