// Locking for a mutex that is held only for moments, but by many threads in quick succession.
#pragma once

#include <mutex>

#include "base/clock.hpp"

namespace gunrar {

// Sleeping and being woken would take far longer than the holder needs.
inline std::unique_lock<std::mutex> lock_after_spinning(std::mutex& mutex) {
  constexpr uint64_t kSpinNs = 5 * kMicrosecond;
  // Each try takes the mutex's cache line from the holder, so there are gaps between them.
  constexpr uint64_t kGapNs = 200;
  std::unique_lock lock(mutex, std::try_to_lock);
  for (uint64_t spun_ns = 0; !lock && spun_ns < kSpinNs; spun_ns += kGapNs) {
    for (const uint64_t end_ns = now_ns() + kGapNs; now_ns() < end_ns;) {
    }
    static_cast<void>(lock.try_lock());
  }
  if (!lock) {
    lock.lock();
  }
  return lock;
}

}  // namespace gunrar
