// What lets archives and job handles be used in a forked child. The child has only the thread that
// called fork, so a lock that another thread held at that moment would stay locked for ever.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <thread>

namespace gunrar {

// How many forks lie between the process that loaded the library and this one. An object that notes
// it can tell later that it has been inherited.
uint32_t fork_generation();

// Has every fork call `before`, and then `in_parent` or `in_child`. Says whether that succeeded.
bool add_fork_handlers(void (*before)(), void (*in_parent)(), void (*in_child)()) noexcept;

// A mutex for a few instructions, which fork waits for, so that the child finds it unlocked and its
// data whole. All of them share a few real mutexes, so no other lock may be taken under one.
class LeafMutex {
 public:
  void lock();
  void unlock();

 private:
  [[nodiscard]] std::mutex& shared() const;
};

// A mutex that is held for long, as while the caller's code runs, so fork cannot wait for it. In
// the child it is unlocked, and tells whether it was held. The caller's code may also call back
// into the library, and must then get an answer rather than wait for itself.
class OwnedMutex {
 public:
  void lock();
  bool try_lock();
  void unlock();
  // Only this thread ever stores its own id, so no ordering is needed. A new thread in the child
  // may get the id of one that the parent had.
  [[nodiscard]] bool is_held_by_this_thread() const {
    return generation_ == fork_generation() &&
           owner_.load(std::memory_order_relaxed) == std::this_thread::get_id();
  }
  // For the holder: whether a fork has cut an earlier holder off, perhaps half-way through a change
  // to the data. It says so once.
  bool take_was_abandoned();

 private:
  void renew_after_fork();

  std::mutex mutex_;
  std::atomic<std::thread::id> owner_;
  std::atomic<uint32_t> generation_ = fork_generation();
  LeafMutex renewal_;
  bool was_abandoned_ = false;
};

}  // namespace gunrar
