// The dictionary of the one stream that goes on from slab to slab.
#pragma once

#include "cuda/kernels/records.hpp"
#include "cuda/runtime.hpp"

namespace gunrar::gpu {

// Every operation is ordered on one queue, the one that resolves matches.
class History {
 public:
  explicit History(const Queue& queue) : queue_(queue) {}
  ~History();
  History(const History&) = delete;
  History& operator=(const History&) = delete;

  [[nodiscard]] HistoryView view() const { return {bytes_, head_, capacity_, reach_}; }
  void restart();
  // Adds the stream's newest bytes. `reach` is the furthest back that it will ever look.
  Status append(const uint8_t* bytes, uint64_t size, uint64_t reach);

 private:
  Status grow(uint64_t capacity);

  const Queue& queue_;
  uint8_t* bytes_ = nullptr;
  uint64_t capacity_ = 0;
  uint64_t head_ = 0;
  uint64_t reach_ = 0;
};

}  // namespace gunrar::gpu
