#pragma once

#include <cuda_runtime.h>

// NOLINTBEGIN(readability-identifier-naming): the names are CUB's
namespace cub {

struct DeviceScan {
  // Combines in pairs like a parallel scan, so that an operator that is not associative shows.
  template <class T, class Operator>
  static cudaError_t InclusiveScan(void* scratch, size_t& scratch_bytes, const T* from, T* to,
                                   Operator combine, int count, cudaStream_t /*stream*/) {
    if (scratch == nullptr) {
      scratch_bytes = 1;
      return cudaSuccess;
    }
    for (int i = 0; i < count; ++i) {
      to[i] = from[i];
    }
    for (int half = 1; half < count; half *= 2) {
      for (int i = half; i < count; ++i) {
        if ((i & half) != 0) {
          to[i] = combine(to[(i & -half) - 1], to[i]);
        }
      }
    }
    return cudaSuccess;
  }
};

}  // namespace cub
// NOLINTEND(readability-identifier-naming)
