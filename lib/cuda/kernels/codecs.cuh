// The seam between a codec and the kernels that count and emit, which take one of these as a
// template argument. The later kernels see only tokens.
//
// A codec has:
//   Tables, kHasStrictTables   and lengths_of(), which is null if a block has no valid ones
//   Context                    what one symbol leaves for the next, besides the recent matches
//   position_of(), bit_of()    two threads are in step if their positions are equal
//   kFindsEnds                 whether a block may end before its record says; see block_end.cuh
//   decode()                   one symbol, into a Sequence
#pragma once

#include "codec/rar29/symbol_step.hpp"
#include "codec/rar5/symbol_step.hpp"
#include "cuda/kernels/ring_reader.cuh"
#include "cuda/kernels/sequence.cuh"
#include "cuda/kernels/stages.hpp"

namespace gunrar::gpu {

struct Rar5 {
  using Tables = rar5::Tables;
  struct Context {};
  static constexpr bool kHasStrictTables = true;
  static constexpr bool kFindsEnds = false;
  static constexpr uint32_t kRegisters = 64;

  __device__ static bool owns(const BlockRecord& block) {
    return block.codec != BlockCodec::kRar29;
  }

  __device__ static const uint8_t* lengths_of(const WaveView& wave, const BlockRecord& block) {
    const bool is_valid = block.table_set != BlockRecord::kNoTables &&
                          wave.table_sets[block.table_set].header_bits != 0;
    return is_valid ? wave.table_sets[block.table_set].lengths : nullptr;
  }

  __device__ static uint32_t first_symbol_bit(const WaveView& wave, const BlockRecord& block,
                                              uint32_t index) {
    return block.first_bit +
           (block.table_set == index + 1 ? wave.table_sets[block.table_set].header_bits : 0);
  }

  __device__ static uint32_t position_of(uint32_t bit, const Context& /*context*/) { return bit; }
  __device__ static uint32_t bit_of(uint32_t position) { return position; }
  __device__ static Context context_at(uint32_t /*position*/, uint32_t /*low_bits*/) { return {}; }

  template <class Reader, class Distance>
  __device__ __forceinline__ static void decode(const Tables& tables, Reader& bits,
                                                uint32_t end_bit,
                                                lz::RecentMatches<Distance>& recent,
                                                Context& /*context*/,
                                                Sequence<Distance>& sequence) {
    rar5::decode_symbol(tables, bits, end_bit, recent, sequence);
  }
};

// The host has read the headers. It only guesses where a block ends, so the count finds that out.
struct Rar29 {
  using Tables = rar29::Tables;
  using Context = rar29::LowBits;
  static constexpr bool kHasStrictTables = false;
  static constexpr bool kFindsEnds = true;
  static constexpr uint32_t kRegisters = 72;

  __device__ static bool owns(const BlockRecord& block) {
    return block.codec == BlockCodec::kRar29;
  }

  __device__ static const uint8_t* lengths_of(const WaveView& wave, const BlockRecord& block) {
    return wave.given_lengths + block.table_set * Tables::kSymbols;
  }

  __device__ static uint32_t first_symbol_bit(const WaveView& /*wave*/, const BlockRecord& block,
                                              uint32_t /*index*/) {
    return block.first_bit;
  }

  // The count of repeated low bits changes how many bits a match takes. Their value does not.
  __device__ static uint32_t position_of(uint32_t bit, const Context& context) {
    return bit | context.repeats << StretchRecord::kRepeatsAt;
  }
  __device__ static uint32_t bit_of(uint32_t position) { return StretchRecord::bit_of(position); }
  __device__ static Context context_at(uint32_t position, uint32_t low_bits) {
    return {low_bits | Context::kAssumed, position >> StretchRecord::kRepeatsAt};
  }

  template <class Reader, class Distance>
  __device__ __forceinline__ static void decode(const Tables& tables, Reader& bits,
                                                uint32_t end_bit,
                                                lz::RecentMatches<Distance>& recent,
                                                Context& context, Sequence<Distance>& sequence) {
    const uint32_t symbol_bit = bits.bit_offset();
    const rar29::Symbol symbol =
        rar29::decode_symbol(tables, bits, end_bit, recent, context, sequence);
    if (!GUNRAR_RARELY(symbol != rar29::Symbol::kOutput)) {
      return;
    }
    if (symbol == rar29::Symbol::kEnd) {
      const rar29::Ending ending = rar29::read_ending(bits);
      if (bits.bit_offset() <= end_bit) {
        return sequence.stop(bits.bit_offset(), static_cast<uint32_t>(ending));
      }
    } else if (symbol == rar29::Symbol::kRecord) {
      // The host reads the record later, from where it lies.
      const uint32_t record_bit = bits.bit_offset();
      const uint32_t size = rar29::read_record_size(bits);
      const uint32_t next_bit = bits.bit_offset() + 8 * size;
      if (next_bit == end_bit || (next_bit < end_bit && size <= kMaxInnerRecordBytes)) {
        bits.seek(next_bit);
        return sequence.filter({record_bit, 0, {lz::FilterType::kDelta}});
      }
    }
    sequence.stop(symbol_bit, BlockEnd::kNoEnding);
  }
};

// Decodes one sequence: a few literals and then any one symbol. Each becomes one token.
//
// A warp pays for the match path whenever one of its threads takes it, which is nearly always. So a
// thread first takes its next literals, without a branch, and spends that path on a match too.
//
// `bits` must be before `stop_bit`, and no symbol that starts at or after it is taken.
template <class Codec, uint32_t kThreads, class Distance>
__device__ __forceinline__ Sequence<Distance> decode_sequence(const typename Codec::Tables& tables,
                                                              RingReader<kThreads>& bits,
                                                              uint32_t stop_bit, uint32_t end_bit,
                                                              lz::RecentMatches<Distance>& recent,
                                                              typename Codec::Context& context) {
  using Main = decltype(tables.main);
  constexpr uint32_t kQuickLiterals = Token::kMaxLiterals - 1;
  constexpr uint32_t kQuickBits = kQuickLiterals * Main::kShortCodeBits;
  static_assert(kQuickBits < 32 &&
                kQuickBits + lz::kMaxSymbolBits <= RingReader<kThreads>::kLineBits);

  Sequence<Distance> sequence;
  bits.start_symbol();
  const uint32_t literal_entries =
      bits.bit_offset() + kQuickBits < stop_bit ? (lz::kLiterals << 4) - 1 : 0;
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
  Codec::decode(tables, bits, end_bit, recent, context, sequence);
  return sequence;
}

}  // namespace gunrar::gpu
