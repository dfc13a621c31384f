// Blocks of BlockKind::kRaw, whose bytes are their own output. The emit copies those to the slab,
// and gives each stretch one token that tells `resolve` to find them there.
#pragma once

#include "cuda/kernels/block_setup.cuh"

namespace gunrar::gpu {

// A stretch owns the bytes that start between its boundary and the next.
class RawStretches {
 public:
  __device__ explicit RawStretches(const BlockRecord& block) : bits_(block.first_bit, block) {}

  // In the wave.
  __device__ uint32_t first_byte(uint32_t stretch) const {
    return (bits_.boundary(stretch) + 7) / 8;
  }
  __device__ uint32_t size(uint32_t stretch) const {
    return first_byte(stretch + 1) - first_byte(stretch);
  }

 private:
  Stretches bits_;
};

// The whole thread block calls this. It copies as much as lies in the slab and fits the part.
__device__ __forceinline__ void copy_raw_bytes(const WaveView& wave, const SlabView& slab,
                                               const BlockRecord& block) {
  const uint32_t first = max(slab.first_stretch, block.first_stretch);
  const uint32_t end = min(slab.end_stretch, block.first_stretch + block.stretches);
  const PartPlan& plan = slab.plans[block.part - slab.first_part];
  const auto position_of = [&](uint32_t stretch) {
    const int64_t position = plan.origin + static_cast<int64_t>(wave.effects[stretch].bytes);
    return position < plan.end ? static_cast<uint32_t>(position) : plan.end;
  };
  if (first >= end) {
    return;
  }
  const uint32_t position = position_of(first);
  const uint32_t size = position_of(end) - position;
  const uint8_t* from = reinterpret_cast<const uint8_t*>(wave.lines) +
                        RawStretches(block).first_byte(first - block.first_stretch);
  constexpr uint32_t kInFlight = 8;
  for (uint32_t start = threadIdx.x; start < size; start += kInFlight * blockDim.x) {
    uint8_t bytes[kInFlight];
#pragma unroll
    for (uint32_t i = 0; i < kInFlight; ++i) {
      bytes[i] = from[min(start + i * blockDim.x, size - 1)];
    }
#pragma unroll
    for (uint32_t i = 0; i < kInFlight; ++i) {
      if (const uint32_t at = start + i * blockDim.x; at < size) {
        slab.bytes[position + at] = bytes[i];
      }
    }
  }
}

}  // namespace gunrar::gpu
