// A mutex that is held while the caller's code runs. That code may call back into the library, and
// must then get an answer rather than wait for itself.
#pragma once

#include <atomic>
#include <mutex>
#include <thread>

namespace gunrar {

class OwnedMutex {
 public:
  void lock() {
    mutex_.lock();
    owner_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  }
  void unlock() {
    owner_.store({}, std::memory_order_relaxed);
    mutex_.unlock();
  }
  // Only this thread ever stores its own id, so no ordering is needed.
  [[nodiscard]] bool is_held_by_this_thread() const {
    return owner_.load(std::memory_order_relaxed) == std::this_thread::get_id();
  }

 private:
  std::mutex mutex_;
  std::atomic<std::thread::id> owner_;
};

}  // namespace gunrar
