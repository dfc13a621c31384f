// Time, as nanoseconds on the monotonic clock.
#pragma once

#include <chrono>
#include <cstdint>

namespace gunrar {

inline constexpr uint64_t kMicrosecond = 1000;
inline constexpr uint64_t kMillisecond = 1000 * kMicrosecond;
inline constexpr uint64_t kSecond = 1000 * kMillisecond;
// A timeout of this many milliseconds, some 35 years, or more is none. Longer ones would overflow.
inline constexpr uint64_t kForeverMs = uint64_t{1} << 40;

inline uint64_t now_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline std::chrono::steady_clock::time_point time_point_of(uint64_t time_ns) {
  return std::chrono::steady_clock::time_point(std::chrono::nanoseconds(time_ns));
}

}  // namespace gunrar
