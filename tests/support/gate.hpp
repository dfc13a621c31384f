// Holds threads up at a chosen point, so that a test can look at what happens meanwhile.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

namespace gunrar::test {

// Only so that a hang ends as a failure.
inline constexpr std::chrono::seconds kPatience{120};
inline constexpr uint64_t kPatienceMs = std::chrono::milliseconds(kPatience).count();

class Gate {
 public:
  // Returns once the gate is open.
  void pass() {
    std::unique_lock lock(mutex_);
    ++arrivals_;
    changed_.notify_all();
    changed_.wait(lock, [this] { return is_open_; });
  }

  // Says whether that many calls of pass() have begun.
  [[nodiscard]] bool await_arrivals(size_t count) {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, kPatience, [&] { return arrivals_ >= count; });
  }

  void open() {
    const std::lock_guard lock(mutex_);
    is_open_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  size_t arrivals_ = 0;
  bool is_open_ = false;
};

// Says whether the condition came to hold.
template <class Condition>
[[nodiscard]] bool eventually(Condition holds) {
  const auto end = std::chrono::steady_clock::now() + kPatience;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > end) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

}  // namespace gunrar::test
