// The part of the count that only a codec with guessed block ends needs: where the block really
// ends, and the latest low bits before each stretch.
#pragma once

#include "cuda/kernels/codecs.cuh"

namespace gunrar::gpu {

// It lies in shared memory. The whole thread block makes each call, once its stretches are in step.
template <uint32_t kThreads>
class EndFinder {
 public:
  using LowBits = rar29::LowBits;

  __device__ void start(const BlockRecord& block) {
    if (threadIdx.x == 0) {
      end_ = {.bit = block.end_bit,
              .ending = BlockEnd::kNoEnding,
              .low_bits = static_cast<uint8_t>(block.low_bits | LowBits::kAssumed),
              .repeats = block.repeats,
              .used_assumption = false};
      has_stopped_ = false;
    }
    __syncthreads();
  }

  // Whether an earlier set of stretches has met the end.
  __device__ bool has_stopped() const { return has_stopped_; }
  __device__ const BlockEnd& end() const { return end_; }

  // The low bits that this thread's stretch starts with, given what each ended with. They are
  // marked as assumed if they are still those of the block's record.
  __device__ uint32_t low_bits_before(const LowBits& after) {
    latest_[threadIdx.x] = after.value;
    if (threadIdx.x == 0) {
      first_stopper_ = kThreads;
    }
    __syncthreads();
    for (uint32_t earlier = threadIdx.x; earlier-- != 0;) {
      if (latest_[earlier] < LowBits::kAssumed) {
        return latest_[earlier];
      }
    }
    return end_.low_bits;
  }

  // Returns whether this thread's stretch counts, which none does after the first that stopped.
  // `last` is the last thread that has a stretch.
  __device__ bool conclude(uint32_t last, uint32_t low_bits_before, const LowBits& after,
                           const Stop& stop) {
    if (threadIdx.x <= last && stop.has_happened()) {
      atomicMin(&first_stopper_, threadIdx.x);
    }
    __syncthreads();
    last = min(last, first_stopper_);
    const bool counts = threadIdx.x <= last;
    const bool used_assumption =
        __syncthreads_or(counts && (after.used & low_bits_before & LowBits::kAssumed) != 0) != 0;
    if (threadIdx.x == last) {
      end_.low_bits = after.value < LowBits::kAssumed ? after.value : low_bits_before;
      end_.repeats = after.repeats;
      end_.used_assumption |= used_assumption;
      if (stop.has_happened()) {
        end_.bit = stop.bit();
        end_.ending = stop.ending();
        has_stopped_ = true;
      }
    }
    __syncthreads();
    return counts;
  }

 private:
  BlockEnd end_;
  uint32_t first_stopper_;
  bool has_stopped_;
  uint8_t latest_[kThreads];
};

}  // namespace gunrar::gpu
