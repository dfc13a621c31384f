// The sizes that shape the kernels.
#pragma once

#include <algorithm>
#include <cstdint>

#include "codec/lz/limits.hpp"

namespace gunrar::gpu {

inline constexpr uint32_t kWarpSize = 32;
inline constexpr uint32_t kAllLanes = 0xffffffff;

// ---- Decoding: one thread block per block of the stream, one thread per stretch of its bits ----

inline constexpr uint32_t kDecodeThreads = 4 * kWarpSize;
// The same kernels take more registers when they are compiled for Blackwell.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 1000
inline constexpr uint32_t kExtraRegisters = 16;
#else
inline constexpr uint32_t kExtraRegisters = 0;
#endif
// Leaves each thread enough registers not to spill.
template <class Codec, class Distance>
constexpr uint32_t decode_blocks_per_sm() {
  constexpr uint32_t kRegistersPerSm = 64 * 1024;
  constexpr uint32_t kRegisters =
      sizeof(Distance) == sizeof(uint32_t) ? Codec::kRegisters + kExtraRegisters : 128;
  return kRegistersPerSm / kRegisters / kDecodeThreads;
}
// A thread block holds registers for all its warps, however few have a stretch. So where the blocks
// are short and more than fill the GPU, the thread blocks have fewer warps.
constexpr uint32_t decode_threads_for(uint32_t block_count, uint32_t stretch_count) {
  constexpr uint32_t kManyBlocks = 1024;
  if (block_count < kManyBlocks) {
    return kDecodeThreads;
  }
  const uint32_t warps = (stretch_count / block_count + kWarpSize / 2) / kWarpSize + 1;
  return std::min(warps * kWarpSize, kDecodeThreads);
}
inline constexpr uint32_t kMinStretchBits = 256;
inline constexpr uint32_t kGoodStretchBits = 2048;
inline constexpr uint32_t kMaxStretchBits = 4096;
// How far before its stretch a thread starts, to fall into step with the code.
inline constexpr uint32_t kLeadBits = 768;
// The same for a block that starts at a cut, where being out of step costs a whole further count.
inline constexpr uint32_t kCutLeadBits = 3072;
// About 97 blocks in 100 of the binary workload settle in this many rounds.
inline constexpr uint32_t kPlainRounds = 2;
// A stretch's tokens are written this many at a time, the last group padded with empty ones.
// H100, `device/` benchmarks: 4 is 2% faster than 2, and 6% faster than 1.
inline constexpr uint32_t kTokenGroup = 4;
inline constexpr uint32_t kMaxStretchBytes = kMaxStretchBits * lz::kMaxMatchLength;

constexpr uint32_t stretch_count(uint32_t bit_count) {
  const auto pieces = [bit_count](uint32_t bits) { return (bit_count + bits - 1) / bits; };
  if (bit_count <= kWarpSize * kMinStretchBits) {
    return std::max(1U, pieces(kMinStretchBits));
  }
  if (bit_count <= kDecodeThreads * kGoodStretchBits) {
    return pieces(kWarpSize * kGoodStretchBits) * kWarpSize;
  }
  return pieces(kDecodeThreads * kMaxStretchBits) * kDecodeThreads;
}

// How many sequences the count can keep for each stretch of a block. Typical data has one for every
// 20 to 27 bits.
constexpr uint32_t kept_rows(uint32_t stretch_bits) {
  constexpr uint32_t kBitsPerRow = 12;
  return (stretch_bits / (kBitsPerRow * kTokenGroup) + 2) * kTokenGroup;
}

// ---- Resolving: one thread block per tile of output ----

// A tile is a multiple of the smallest. H100, `device/` benchmarks: the largest is 9% faster.
inline constexpr uint32_t kMinTileBytes = 8192;
inline constexpr uint32_t kMaxTileBytes = 4 * kMinTileBytes;
inline constexpr uint32_t kMaxSlabBytes = 127U << 20;

}  // namespace gunrar::gpu
