// Decodes one sequence: a few literals and then any one symbol. Each becomes one token.
//
// A warp pays for the match path whenever one of its threads takes it, which is nearly always. So a
// thread first takes its next literals, without a branch, and spends that path on a match too.
#pragma once

#include "codec/rar5/symbol_step.hpp"
#include "cuda/kernels/records.hpp"
#include "cuda/kernels/ring_reader.cuh"

namespace gunrar::gpu {

// OnFilter is called with the filter and the number of literals before it.
template <class Distance, class OnFilter>
struct Sequence {
  __device__ void literal(uint32_t byte) { literals |= byte << (8 * literal_count++); }
  __device__ void match(Distance match_distance, uint32_t match_length) {
    distance = match_distance;
    length = match_length;
  }
  __device__ void filter(const rar5::FilterCode& code) { on_filter(code, literal_count); }
  __device__ void fault() { faulty = true; }

  OnFilter on_filter;
  uint32_t literals = 0, literal_count = 0;
  Distance distance = 1;
  uint32_t length = 0;
  bool faulty = false;
};

// `bits` must be before `stop_bit`, and no symbol that starts at or after it is taken.
template <uint32_t kThreads, class Distance, class OnFilter>
__device__ __forceinline__ Sequence<Distance, OnFilter> decode_sequence(
    const rar5::Tables& tables, RingReader<kThreads>& bits, uint32_t stop_bit, uint32_t end_bit,
    rar5::RecentMatches<Distance>& recent, OnFilter on_filter) {
  using Main = decltype(tables.main);
  constexpr uint32_t kQuickLiterals = Token::kMaxLiterals - 1;
  constexpr uint32_t kQuickBits = kQuickLiterals * Main::kShortCodeBits;
  static_assert(kQuickBits < 32 &&
                kQuickBits + rar5::kMaxSymbolBits <= RingReader<kThreads>::kLineBits);

  Sequence<Distance, OnFilter> sequence{on_filter};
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
