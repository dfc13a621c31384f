// Decodes one sequence: a few literals and then any one symbol. Each becomes one token.
//
// A warp pays for the match path whenever one of its threads takes it, which is nearly always. So a
// thread first takes its next literals, without a branch, and spends that path on a match too.
#pragma once

#include "codec/rar5/symbol_step.hpp"
#include "cuda/kernels/records.hpp"
#include "cuda/kernels/ring_reader.cuh"

namespace gunrar::gpu {

// The distance and the length may be inherited. A filter takes the place of the match.
template <class Distance>
struct Sequence {
  // The layout of KeptSequence::shape. A filter has no distance, so its fields may overlap.
  static constexpr uint32_t kLengthMask = 0x1fff;
  static constexpr uint32_t kFaulty = 1U << 13;
  static constexpr uint32_t kFilter = 1U << 14;
  static constexpr uint32_t kLiteralCountAt = 16, kFilterTypeAt = 19;
  static constexpr uint32_t kDistanceHighAt = 24, kChannelsAt = 24;
  static_assert(rar5::RecentMatches<Distance>::kInheritedLength <= kLengthMask);

  __device__ void literal(uint32_t byte) { literals |= byte << (8 * literal_count++); }
  __device__ void match(Distance match_distance, uint32_t match_length) {
    distance = match_distance;
    length = match_length;
  }
  __device__ void filter(const rar5::FilterCode& code) {
    flags |=
        kFilter | uint32_t{code.type} << kFilterTypeAt | uint32_t{code.channels} << kChannelsAt;
    filter_gap = code.gap;
    distance = code.length;
  }
  __device__ void fault() { flags |= kFaulty; }

  __device__ bool faulty() const { return (flags & kFaulty) != 0; }
  __device__ bool has_filter() const { return (flags & kFilter) != 0; }
  __device__ rar5::FilterCode filter_code() const {
    return {filter_gap, static_cast<uint32_t>(distance),
            static_cast<uint8_t>(flags >> kFilterTypeAt & 7),
            static_cast<uint8_t>(flags >> kChannelsAt)};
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
            kept.filter_gap};
  }

  uint32_t literals = 0, literal_count = 0;
  Distance distance = 1;
  uint32_t length = 0;
  uint32_t flags = 0;
  uint32_t filter_gap = 0;
};

// `bits` must be before `stop_bit`, and no symbol that starts at or after it is taken.
template <uint32_t kThreads, class Distance>
__device__ __forceinline__ Sequence<Distance> decode_sequence(
    const rar5::Tables& tables, RingReader<kThreads>& bits, uint32_t stop_bit, uint32_t end_bit,
    rar5::RecentMatches<Distance>& recent) {
  using Main = decltype(tables.main);
  constexpr uint32_t kQuickLiterals = Token::kMaxLiterals - 1;
  constexpr uint32_t kQuickBits = kQuickLiterals * Main::kShortCodeBits;
  static_assert(kQuickBits < 32 &&
                kQuickBits + rar5::kMaxSymbolBits <= RingReader<kThreads>::kLineBits);

  Sequence<Distance> sequence;
  bits.start_symbol();
  const uint32_t literal_entries =
      bits.bit_offset() + kQuickBits < stop_bit ? (rar5::kFilterSymbol << 4) - 1 : 0;
#pragma unroll
  for (uint32_t i = 0; i < kQuickLiterals; ++i) {
    // Once one is refused the reader stays put, so the rest are refused as well.
    const uint32_t found = tables.main.short_entry(bits.peek());
    const bool is_literal = found - 1 < literal_entries;
    const uint32_t entry = is_literal ? found : 0;
    bits.skip(entry & 15);
    sequence.literals |= entry >> 4 << (8 * i);
    sequence.literal_count += is_literal ? 1 : 0;
  }
  bits.fill();
  rar5::decode_symbol(tables, bits, end_bit, recent, sequence);
  return sequence;
}

}  // namespace gunrar::gpu
