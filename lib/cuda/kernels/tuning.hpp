// The sizes that shape the kernels.
#pragma once

#include <algorithm>
#include <cstdint>

#include "codec/rar5/format.hpp"

#ifndef X_LEAD
#define X_LEAD 768
#endif
#ifndef X_WARPS
#define X_WARPS 4
#endif
#ifndef X_GOOD
#define X_GOOD 2048
#endif
#ifndef X_RTHREADS
#define X_RTHREADS 512
#endif
#ifndef X_RBLOCKS
#define X_RBLOCKS 2
#endif
#ifndef X_GROUP
#define X_GROUP 32
#endif

namespace gunrar::gpu {

inline constexpr uint32_t kWarpSize = 32;
inline constexpr uint32_t kAllLanes = 0xffffffff;

// ---- Decoding: one thread block per RAR block, one thread per stretch of its bits ----

inline constexpr uint32_t kMaxDecodeThreads = X_WARPS * kWarpSize;
// Leaves each thread 56 registers, enough not to spill.
inline constexpr uint32_t kDecodeBlocksPerSm = 1152 / kMaxDecodeThreads;
inline constexpr uint32_t kMinStretchBits = 256;
inline constexpr uint32_t kGoodStretchBits = X_GOOD;
inline constexpr uint32_t kMaxStretchBits = 4096;
// How far before its stretch a thread starts, to fall into step with the code.
inline constexpr uint32_t kLeadBits = X_LEAD;
inline constexpr uint32_t kMaxStretchBytes = kMaxStretchBits * rar5::kMaxMatchLength;

constexpr uint32_t stretch_count(uint32_t bit_count) {
  const auto pieces = [bit_count](uint32_t bits) { return (bit_count + bits - 1) / bits; };
  if (bit_count <= kWarpSize * kMinStretchBits) {
    return std::max(1U, pieces(kMinStretchBits));
  }
  if (bit_count <= kMaxDecodeThreads * kGoodStretchBits) {
    return pieces(kWarpSize * kGoodStretchBits) * kWarpSize;
  }
  return pieces(kMaxDecodeThreads * kMaxStretchBits) * kMaxDecodeThreads;
}

// ---- Resolving: one thread block per tile of output ----

inline constexpr uint32_t kTileBytes = 8192;
inline constexpr uint32_t kResolveThreads = X_RTHREADS;
inline constexpr uint32_t kResolveBlocksPerSm = X_RBLOCKS;
// Progress is counted in groups of tiles. A tile starts once the group kGroupLag before its own is
// complete, so the lag must exceed what the GPU runs at once.
inline constexpr uint32_t kGroupTiles = X_GROUP;
inline constexpr uint32_t kGroupLag = kWarpSize / 2;
inline constexpr uint32_t kRingCells = 4 * kGroupLag * kGroupTiles * kTileBytes;
inline constexpr uint32_t kMaxSlabBytes = 1U << 28;

}  // namespace gunrar::gpu
