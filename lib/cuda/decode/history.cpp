#include "cuda/decode/history.hpp"

#include <algorithm>
#include <utility>

#include "base/bytes.hpp"
#include "cuda/runtime/device_span.hpp"

namespace gunrar::gpu {
namespace {

// A stream gets a larger dictionary only once it has really produced this much.
constexpr uint64_t kUnprovenBytes = 64 * kMiB;

}  // namespace

Status History::append(const uint8_t* bytes, uint64_t size, uint64_t reach, const DeviceHeap& heap,
                       const Queue& queue) {
  if (size == 0) {
    return {};
  }
  reach_ = reach;
  // The ring wraps only at full size, so before that its bytes are all at the start.
  if (ring_.size() < reach && head_ + size > ring_.size()) {
    Result<DeviceHeap::Block> larger = heap.allocate(
        head_ + size <= kUnprovenBytes ? std::min(reach, kUnprovenBytes) : reach, queue);
    GUNRAR_TRY(larger);
    GUNRAR_TRY(copy_by_kernel(larger->data(), ring_.data(), head_, queue));
    ring_ = std::move(*larger);
  }
  const uint64_t kept = std::min(size, reach);
  bytes += size - kept;
  const uint64_t before_wrap = std::min(kept, ring_.size() - head_);
  GUNRAR_TRY(copy_by_kernel(ring_.data() + head_, bytes, before_wrap, queue));
  GUNRAR_TRY(copy_by_kernel(ring_.data(), bytes + before_wrap, kept - before_wrap, queue));
  head_ = kept > before_wrap ? kept - before_wrap : head_ + kept;
  return {};
}

}  // namespace gunrar::gpu
