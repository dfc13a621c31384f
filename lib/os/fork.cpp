#include "os/fork.hpp"

#include <pthread.h>

#include <array>
#include <memory>
#include <utility>

#include "base/assert.hpp"
#include "base/bytes.hpp"

namespace gunrar {
namespace {

struct alignas(kCacheLineBytes) PaddedMutex {
  std::mutex mutex;
};

// A prime, so that objects of any alignment spread over all of them.
constinit std::array<PaddedMutex, 31> shared_mutexes;
constinit std::atomic<uint32_t> generation = 0;

// Two that are nested hang only if their addresses happen to pick the same real mutex. So test
// builds look for any nesting.
[[maybe_unused]] constinit thread_local bool holds_leaf = false;

void lock_all() {
  for (PaddedMutex& each : shared_mutexes) {
    each.mutex.lock();
  }
}

void unlock_all() {
  for (PaddedMutex& each : shared_mutexes) {
    each.mutex.unlock();
  }
}

void enter_child() {
  ++generation;
  unlock_all();
}

[[maybe_unused]] const bool registered = add_fork_handlers(lock_all, unlock_all, enter_child);

}  // namespace

uint32_t fork_generation() {
  return generation.load(std::memory_order_relaxed);
}

bool add_fork_handlers(void (*before)(), void (*in_parent)(), void (*in_child)()) noexcept {
  return pthread_atfork(before, in_parent, in_child) == 0;
}

std::mutex& LeafMutex::shared() const {
  return shared_mutexes[reinterpret_cast<uintptr_t>(this) % shared_mutexes.size()].mutex;
}

void LeafMutex::lock() {
  GUNRAR_ASSERT(!std::exchange(holds_leaf, true));
  shared().lock();
}

void LeafMutex::unlock() {
  GUNRAR_ASSERT(std::exchange(holds_leaf, false));
  shared().unlock();
}

void OwnedMutex::renew_after_fork() {
  if (generation_ != fork_generation()) {
    const std::lock_guard lock(renewal_);
    if (generation_ != fork_generation()) {
      was_abandoned_ |= owner_.exchange({}) != std::thread::id();
      std::construct_at(&mutex_);
      generation_ = fork_generation();
    }
  }
}

void OwnedMutex::lock() {
  renew_after_fork();
  mutex_.lock();
  owner_ = std::this_thread::get_id();
}

bool OwnedMutex::try_lock() {
  renew_after_fork();
  if (!mutex_.try_lock()) {
    return false;
  }
  owner_ = std::this_thread::get_id();
  return true;
}

void OwnedMutex::unlock() {
  owner_.store({}, std::memory_order_release);
  mutex_.unlock();
}

bool OwnedMutex::take_was_abandoned() {
  return std::exchange(was_abandoned_, false);
}

}  // namespace gunrar
