// Divides the workspace's two allocations into arrays.
#pragma once

#include "cuda/runtime/device_span.hpp"
#include "os/red_zone.hpp"

namespace gunrar::gpu {

// Hands out consecutive arrays. Without allocations to take them from, it only adds up their sizes.
class Arena {
 public:
  Arena() = default;
  Arena(void* device, void* pinned)
      : device_end(reinterpret_cast<uintptr_t>(device)),
        pinned_end(reinterpret_cast<uintptr_t>(pinned)),
        has_memory_(true) {}

  // `lead` elements before the array's start may be used too.
  template <class T>
  void on_device(DeviceSpan<T>& array, size_t count, size_t lead = 0) {
    array = {take<T>(device_end, count, lead), count};
  }
  template <class T>
  void pinned(std::span<T>& array, size_t count) {
    array = {take<T>(pinned_end, count, 0), count};
  }
  template <class T>
  void mirrored(Mirrored<T>& array, size_t count) {
    on_device(array.device, count);
    pinned(array.host, count);
  }

  uintptr_t device_end = 0, pinned_end = 0;

 private:
  // Only the emulated GPU is ever built with red zones, and its memory is the host's.
  template <class T>
  T* take(uintptr_t& end, size_t count, size_t lead) const {
    constexpr size_t kAlignment = 512;
    const uintptr_t start = end + lead * sizeof(T);
    const uintptr_t used_end = start + count * sizeof(T);
    end = round_up(used_end + kRedZoneBytes, kAlignment);
    if (has_memory_) {
      poison(reinterpret_cast<void*>(used_end), end - used_end);
    }
    return reinterpret_cast<T*>(start);
  }

  bool has_memory_ = false;
};

}  // namespace gunrar::gpu
