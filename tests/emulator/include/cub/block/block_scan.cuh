#pragma once

#include <cuda_runtime.h>

#include <numeric>

// NOLINTBEGIN(readability-identifier-naming): the names are CUB's
namespace cub {

template <class T, int kThreads>
class BlockScan {
 public:
  struct TempStorage {};

  explicit BlockScan(TempStorage& /*storage*/) {}

  void ExclusiveSum(T value, T& before, T& total) {
    const uint64_t* values = emulator::exchange_in_block(value);
    before = std::accumulate(values, values + threadIdx.x, uint64_t{0});
    total = std::accumulate(values, values + kThreads, uint64_t{0});
  }
};

}  // namespace cub
// NOLINTEND(readability-identifier-naming)
