// The dictionary of a stream that goes on from slab to slab.
#pragma once

#include "cuda/kernels/records.hpp"
#include "cuda/runtime/device_heap.hpp"

namespace gunrar::gpu {

// A ring of the stream's latest output. Every operation is ordered on the queue that resolves
// matches.
class History {
 public:
  [[nodiscard]] HistoryView view() const { return {ring_.get(), head_, capacity_, reach_}; }
  // Adds the stream's newest bytes. `reach` is the furthest back that it will ever look.
  Status append(const uint8_t* bytes, uint64_t size, uint64_t reach, const DeviceHeap& heap,
                const Queue& queue);

 private:
  DeviceHeap::Allocation ring_;
  uint64_t capacity_ = 0;
  uint64_t head_ = 0;  // where the next byte goes
  uint64_t reach_ = 0;
};

}  // namespace gunrar::gpu
