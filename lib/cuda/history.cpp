#include "cuda/history.hpp"

#include <algorithm>
#include <utility>

#include "cuda/workspace.hpp"

namespace gunrar::gpu {
namespace {

// A stream gets a larger dictionary only once it has really produced this much.
constexpr uint64_t kUnprovenBytes = 64 * kMiB;

}  // namespace

History::~History() {
  if (bytes_ != nullptr) {
    cudaFreeAsync(bytes_, queue_.get());
    cudaStreamSynchronize(queue_.get());
  }
}

void History::restart() {
  head_ = 0;
  reach_ = 0;
}

Status History::append(const uint8_t* bytes, uint64_t size, uint64_t reach) {
  if (size == 0) {
    return {};
  }
  reach_ = reach;
  // The ring turns only at full size, so before that its bytes are all at the start.
  if (capacity_ < reach && head_ + size > capacity_) {
    GUNRAR_TRY(grow(head_ + size <= kUnprovenBytes ? std::min(reach, kUnprovenBytes) : reach));
  }
  const uint64_t kept = std::min(size, reach);
  bytes += size - kept;
  const uint64_t before_turn = std::min(kept, capacity_ - head_);
  GUNRAR_TRY(copy_by_kernel(bytes_ + head_, bytes, before_turn, queue_));
  GUNRAR_TRY(copy_by_kernel(bytes_, bytes + before_turn, kept - before_turn, queue_));
  head_ = kept > before_turn ? kept - before_turn : head_ + kept;
  return {};
}

Status History::grow(uint64_t capacity) {
  if (head_ == 0 && bytes_ != nullptr) {
    GUNRAR_TRY(check(cudaFreeAsync(std::exchange(bytes_, nullptr), queue_.get())));
    capacity_ = 0;
  }
  void* larger = nullptr;
  GUNRAR_TRY(check(cudaMallocAsync(&larger, capacity, queue_.get())));
  Status moved = copy_by_kernel(static_cast<uint8_t*>(larger), bytes_, head_, queue_);
  if (bytes_ != nullptr) {
    moved.update(check(cudaFreeAsync(bytes_, queue_.get())));
  }
  bytes_ = static_cast<uint8_t*>(larger);
  capacity_ = capacity;
  return moved;
}

}  // namespace gunrar::gpu
