#include "cuda/decode/history.hpp"

#include <algorithm>
#include <utility>

#include "base/bytes.hpp"
#include "cuda/runtime/device_span.hpp"

namespace gunrar::gpu {
namespace {

// A header can declare any dictionary. A stream gets a larger ring than this only once it has
// really produced this much.
constexpr uint64_t kUnprovenBytes = 64 * kMiB;

}  // namespace

Status History::append(const uint8_t* bytes, uint64_t size, uint64_t reach, const DeviceHeap& heap,
                       const Queue& queue) {
  if (size == 0) {
    return {};
  }
  reach_ = reach;
  // The ring wraps only at full size, so before that its bytes are all at the start.
  if (capacity_ < reach && head_ + size > capacity_) {
    const uint64_t capacity =
        head_ + size <= kUnprovenBytes ? std::min(reach, kUnprovenBytes) : reach;
    Result<DeviceHeap::Allocation> larger = heap.allocate(capacity, queue);
    GUNRAR_TRY(larger);
    GUNRAR_TRY(copy_by_kernel(larger->get(), ring_.get(), head_, queue));
    ring_ = std::move(*larger);
    capacity_ = capacity;
  }
  const uint64_t kept = std::min(size, reach);
  bytes += size - kept;
  const uint64_t before_wrap = std::min(kept, capacity_ - head_);
  GUNRAR_TRY(copy_by_kernel(ring_.get() + head_, bytes, before_wrap, queue));
  GUNRAR_TRY(copy_by_kernel(ring_.get(), bytes + before_wrap, kept - before_wrap, queue));
  head_ = kept > before_wrap ? kept - before_wrap : head_ + kept;
  return {};
}

}  // namespace gunrar::gpu
