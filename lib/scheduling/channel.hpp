// Passes the objects of a fixed set from one thread to another.
#pragma once

#include <condition_variable>
#include <mutex>
#include <utility>

namespace gunrar {

// First in, first out. It links items through their `next` pointer, so sending cannot fail.
template <class Item>
class Channel {
 public:
  void send(Item& item) {
    const std::lock_guard lock(mutex_);
    item.next = nullptr;
    if (first_ == nullptr) {
      first_ = &item;
    } else {
      last_->next = &item;
    }
    last_ = &item;
    changed_.notify_one();
  }

  // Null once the channel is closed and empty.
  Item* receive() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return first_ != nullptr || closed_; });
    return first_ != nullptr ? std::exchange(first_, first_->next) : nullptr;
  }

  [[nodiscard]] bool empty() {
    const std::lock_guard lock(mutex_);
    return first_ == nullptr;
  }

  void close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  Item* first_ = nullptr;
  Item* last_ = nullptr;
  bool closed_ = false;
};

}  // namespace gunrar
