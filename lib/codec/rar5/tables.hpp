// The four codes of a block, and how a block's header describes them.
#pragma once

#include <cstdint>

#include "codec/lz/tables.hpp"
#include "codec/rar5/format.hpp"

namespace gunrar::rar5 {

// Code lengths are kept in RAR 7's layout for both versions.
using Tables = lz::Tables<kMainSymbols, kDistanceSymbols, kLowBitSymbols, kLengthSymbols>;

// Working memory for read_code_lengths: the code in which the code lengths are written.
struct LevelCode {
  lz::HuffmanTable<kLevelSymbols, 6> table;
  uint8_t lengths[kLevelSymbols];
  bool faulty;

  GUNRAR_HD void fault() { faulty = true; }
};

template <class Reader>
GUNRAR_HD bool read_level_code(Reader& bits, uint32_t end_bit, LevelCode& level) {
  constexpr uint32_t kEscape = 15;
  for (uint32_t symbol = 0; symbol < kLevelSymbols;) {
    bits.start_symbol();
    const uint32_t length = bits.take(4);
    const uint32_t zeros = length == kEscape ? bits.take(4) : 0;
    for (uint32_t run = zeros == 0 ? 1 : zeros + 2; run > 0 && symbol < kLevelSymbols; --run) {
      level.lengths[symbol++] = zeros == 0 ? length : 0;
    }
    if (bits.bit_offset() > end_bit) {
      return false;
    }
  }
  level.faulty = false;
  return level.table.build(level.lengths);
}

template <class Reader>
GUNRAR_HD bool read_symbol_lengths(Reader& bits, uint32_t end_bit, bool rar70, LevelCode& level,
                                   uint8_t* lengths) {
  constexpr uint32_t kFirstRar70Only = Tables::kDistanceAt + kRar50DistanceSymbols;
  const uint32_t unsent_from = rar70 ? kAllSymbols : kFirstRar70Only;
  uint32_t length = 0;
  uint32_t run = 0;
  // One length at each step and no early exit, so that the threads of a warp stay together.
  for (uint32_t symbol = 0; symbol < kAllSymbols; ++symbol) {
    const bool sent = symbol - unsent_from >= Tables::kLowBitsAt - kFirstRar70Only;
    if (sent && run == 0) {
      bits.start_symbol();
      // 0 to 15 are lengths. 16 and 17 repeat the last, 18 and 19 are zeros; the odd ones run
      // longer.
      const uint32_t code = level.table.decode(bits, level);
      run = 1;
      if (code < 16) {
        length = code;
      } else {
        run = code % 2 == 0 ? bits.take(3) + 3 : bits.take(7) + 11;
        length = code < 18 ? length : 0;
        level.faulty |= code < 18 && symbol == 0;
      }
      if (GUNRAR_RARELY(bits.bit_offset() > end_bit)) {
        level.fault();
        run = kAllSymbols;
      }
    }
    lengths[symbol] = sent ? length : 0;
    run -= sent ? 1 : 0;
  }
  return !level.faulty;
}

// Reads kAllSymbols lengths from the start of a block, leaving `bits` at its first symbol.
template <class Reader>
GUNRAR_HD bool read_code_lengths(Reader& bits, uint32_t end_bit, bool rar70, LevelCode& level,
                                 uint8_t* lengths) {
  return read_level_code(bits, end_bit, level) &&
         read_symbol_lengths(bits, end_bit, rar70, level, lengths);
}

}  // namespace gunrar::rar5
