// Multiplication modulo the polynomial of CRC32, by a whole warp.
#pragma once

#include <cuda_runtime.h>

#include "cuda/kernels/records.hpp"
#include "cuda/kernels/tuning.hpp"

namespace gunrar::gpu {

// Each lane holds one product for each digit, so that a lookup is a shuffle. The whole warp calls.
class Multiplier {
 public:
  __device__ explicit Multiplier(const CrcFactor& factor) {
#pragma unroll
    for (uint32_t place = 0; place < CrcFactor::kPlaces; ++place) {
      products_[place] = factor.products[place][threadIdx.x % kWarpSize];
    }
  }

  __device__ uint32_t operator()(uint32_t value) const {
    uint32_t product = 0;
#pragma unroll
    for (uint32_t place = 0; place < CrcFactor::kPlaces; ++place) {
      product ^= __shfl_sync(kAllLanes, products_[place],
                             static_cast<int>(value >> (place * CrcFactor::kDigitBits)));
    }
    return product;
  }

 private:
  uint32_t products_[CrcFactor::kPlaces];
};

// The sum over the warp of each lane's value times x^(8 * bytes).
__device__ __forceinline__ uint32_t advanced_sum(const CrcTables& tables, uint32_t value,
                                                 uint32_t bytes) {
  for (uint32_t powers = __reduce_or_sync(kAllLanes, bytes); powers != 0; powers &= powers - 1) {
    const int power = __ffs(static_cast<int>(powers)) - 1;
    const uint32_t product = Multiplier(tables.forward[power])(value);
    value = (bytes >> power & 1) != 0 ? product : value;
  }
  return __reduce_xor_sync(kAllLanes, value);
}

// Four words in a row, as one word in the place of the last.
__device__ __forceinline__ uint32_t fold_words(const CrcTables& tables, const uint4& words) {
  const Multiplier by_word(tables.forward[2]);
  return by_word(by_word(by_word(words.x) ^ words.y) ^ words.z) ^ words.w;
}

}  // namespace gunrar::gpu
