// What tells a header that RAR wrote from chance bits. Both backends search with these tests.
#pragma once

#include <bit>

#include "codec/rar29/block_header.hpp"

namespace gunrar::rar29 {

// A code of n bits takes up 2^-n of all codes. This stands for the whole of the level code.
inline constexpr uint32_t kWholeLevelCode = 1U << kMaxTypicalLevelBits;

// Whether a header whose level code is complete, and not too long, starts at this byte. About one
// in 10,000 passes by chance. It reads 12 bytes at most.
GUNRAR_HD bool has_typical_level_code(const uint8_t* start) {
  if (starts_ppmd_block(start[0])) {
    return false;
  }
  uint32_t claimed = 0;
  uint32_t symbols = 0;
  bool follows_escape = false;
  // The last symbol may be a run, which takes two fields.
#ifdef __CUDA_ARCH__
#pragma unroll
#endif
  for (uint32_t field = 0; field <= kLevelSymbols; ++field) {
    const uint32_t bits = start[field / 2] << 8 | start[field / 2 + 1];
    const uint32_t value = bits >> (field % 2 == 0 ? 10 : 6) & 15;
    const bool is_length = !follows_escape && value != kLevelEscape;
    const bool is_too_long =
        follows_escape ? value == 0 : is_length && value > kMaxTypicalLevelBits;
    claimed += is_length ? (kWholeLevelCode >> value) % kWholeLevelCode : 0;
    symbols += follows_escape ? value + 2 : is_length ? 1 : 0;
    if (is_too_long || claimed > kWholeLevelCode || symbols >= kLevelSymbols) {
      return !is_too_long && claimed == kWholeLevelCode;
    }
    follows_escape = !follows_escape && !is_length;
  }
  return false;
}

// RAR's main code is complete, and can end its block.
GUNRAR_HD bool are_likely(const Lengths& lengths) {
  constexpr int32_t kWhole = 1 << lz::kMaxCodeBits;
  constexpr uint32_t kExponentOfWhole = 127 + lz::kMaxCodeBits;
  int32_t claimed = 0;
  for (uint32_t symbol = 0; symbol < Tables::kDistanceAt; ++symbol) {
    // This is kWhole >> length. Every x86-64 has vector instructions for it in this form.
    const auto share = std::bit_cast<float>((kExponentOfWhole - lengths[symbol]) << 23);
    claimed += static_cast<int32_t>(share) & (kWhole - 1);
  }
  return lengths[kEndSymbol] != 0 && claimed == kWhole;
}

// For a place that has a typical level code. A relative header can be judged fully only once the
// lengths before it are known.
template <class Reader>
GUNRAR_HD bool read_if_likely(Reader& bits, uint32_t input_end_bit, LevelCode& code,
                              BlockHeader& header) {
  return header.read(bits, input_end_bit, code) == BlockHeader::Verdict::kTypical &&
         (header.is_relative || are_likely(header.changes));
}

}  // namespace gunrar::rar29
