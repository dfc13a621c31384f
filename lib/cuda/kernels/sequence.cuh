// A few literals and then any one symbol, as a thread has decoded them.
#pragma once

#include <cuda_runtime.h>

#include "cuda/kernels/records.hpp"

namespace gunrar::gpu {

// Where decoding met the end of its block, or something that it cannot take.
class Stop {
 public:
  Stop() = default;
  __device__ Stop(uint32_t bit, uint32_t ending) : word_(bit << 3 | ending << 1 | 1) {}

  __device__ bool has_happened() const { return word_ != 0; }
  __device__ uint32_t bit() const { return word_ >> 3; }
  __device__ uint32_t ending() const { return word_ >> 1 & 3; }

 private:
  uint32_t word_ = 0;
};

// The distance and the length may be inherited. A filter takes the place of the match.
template <class Distance>
struct Sequence {
  // The layout of KeptSequence::shape. A filter has no distance, so its fields may overlap.
  static constexpr uint32_t kLengthMask = 0x1fff;
  static constexpr uint32_t kFaulty = 1U << 13;
  static constexpr uint32_t kFilter = 1U << 14;
  static constexpr uint32_t kLiteralCountAt = 16, kFilterTypeAt = 19;
  static constexpr uint32_t kDistanceHighAt = 24, kChannelsAt = 24;
  static_assert(lz::RecentMatches<Distance>::kInheritedLength <= kLengthMask);

  __device__ void literal(uint32_t byte) { literals |= byte << (8 * literal_count++); }
  __device__ void match(Distance match_distance, uint32_t match_length) {
    distance = match_distance;
    length = match_length;
  }
  __device__ void filter(const lz::FilterCode& code) {
    flags |= kFilter | static_cast<uint32_t>(code.settings.type) << kFilterTypeAt |
             code.settings.stride << kChannelsAt;
    filter_gap = code.gap;
    distance = code.length;
  }
  __device__ void stop(uint32_t bit, uint32_t ending) { stopped = {bit, ending}; }
  __device__ void fault() { flags |= kFaulty; }

  __device__ bool faulty() const { return (flags & kFaulty) != 0; }
  __device__ bool has_filter() const { return (flags & kFilter) != 0; }
  __device__ lz::FilterCode filter_code() const {
    return {filter_gap,
            static_cast<uint32_t>(distance),
            {static_cast<lz::FilterType>(flags >> kFilterTypeAt & 7), 0, flags >> kChannelsAt}};
  }

  __device__ KeptSequence packed() const {
    const auto distance_high = static_cast<uint32_t>(uint64_t{distance} >> 32);
    return {literals, static_cast<uint32_t>(distance),
            length | flags | literal_count << kLiteralCountAt | distance_high << kDistanceHighAt,
            filter_gap};
  }
  __device__ static Sequence unpack(const KeptSequence& kept) {
    const uint64_t distance_high = kept.shape >> kDistanceHighAt;
    return {kept.literals,
            kept.shape >> kLiteralCountAt & 7,
            static_cast<Distance>(distance_high << 32 | kept.distance_low),
            kept.shape & kLengthMask,
            kept.shape,
            kept.filter_gap,
            {}};
  }

  uint32_t literals = 0, literal_count = 0;
  Distance distance = 1;
  uint32_t length = 0;
  uint32_t flags = 0;
  uint32_t filter_gap = 0;
  Stop stopped;  // only the count looks at this, so it is not kept
};

}  // namespace gunrar::gpu
