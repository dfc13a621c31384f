// Arrays whose type says where they lie.
#pragma once

#include <span>

#include "base/assert.hpp"
#include "cuda/kernels/stages.hpp"
#include "cuda/runtime/runtime.hpp"

namespace gunrar::gpu {

// Device memory. The host cannot index it, only pass its address on.
template <class T>
class DeviceSpan {
 public:
  DeviceSpan() = default;
  DeviceSpan(T* data, size_t size) : data_(data), size_(size) {}

  [[nodiscard]] T* data() const { return data_; }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] T* address_of(size_t index) const {
    GUNRAR_ASSERT(index < size_);
    return data_ + index;
  }

 private:
  T* data_ = nullptr;
  size_t size_ = 0;
};

// For small copies, which would otherwise wait behind the bulk transfers.
template <class T>
Status copy_by_kernel(T* to, const T* from, size_t count, const Queue& queue) {
  return check(copy_run(to, from, count * sizeof(T), queue.get()));
}

// An array in pinned memory with a twin on the device.
template <class T>
struct Mirrored {
  std::span<T> host;
  DeviceSpan<T> device;

  Status upload(size_t count, const Queue& queue) const {
    GUNRAR_ASSERT(count <= host.size());
    return copy_by_kernel(device.data(), host.data(), count, queue);
  }
  Status download(size_t count, const Queue& queue) const {
    GUNRAR_ASSERT(count <= host.size());
    return copy_by_kernel(host.data(), device.data(), count, queue);
  }
};

}  // namespace gunrar::gpu
