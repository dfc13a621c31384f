// The header of an LZ block, which says how the code lengths change. Both backends read it with
// this code.
#pragma once

#include <cstdint>

#include "codec/rar29/format.hpp"
#include "codec/rar29/symbol_step.hpp"

namespace gunrar::rar29 {

// A block whose first bit is 1 is PPMd's.
constexpr bool starts_ppmd_block(uint8_t first_byte) {
  return first_byte >= 0x80;
}

// The changes are written in the level code, which has 20 symbols. Their lengths come first, four
// bits each. A header holds at most 404 of those symbols, too few for a Huffman code of over 12
// bits.
inline constexpr uint32_t kLevelSymbols = 20;
inline constexpr uint32_t kLevelEscape = 15;
inline constexpr uint32_t kMaxTypicalLevelBits = 12;

struct LevelCode {
  // An escape is followed by 0 for a true length of 15, or by the size of a run of zeros, less two.
  // Returns a bit for each symbol that has a code.
  template <class Reader>
  GUNRAR_HD uint32_t read(Reader& bits) {
    for (uint8_t& length : lengths) {
      length = 0;
    }
    uint32_t coded_symbols = 0;
    for (uint32_t symbol = 0; symbol < kLevelSymbols;) {
      bits.start_symbol();
      const uint32_t length = bits.take(4);
      if (const uint32_t zeros = length == kLevelEscape ? bits.take(4) : 0; zeros != 0) {
        symbol += zeros + 2;
      } else {
        coded_symbols |= (length != 0 ? 1U : 0U) << symbol;
        lengths[symbol++] = length;
      }
    }
    table.build(lengths);
    return coded_symbols;
  }

  uint8_t lengths[kLevelSymbols];
  lz::HuffmanTable<kLevelSymbols, 7> table;
};

// How a header is read does not depend on the lengths before it. So headers can be read in any
// order, and only have to be applied in the right one.
struct BlockHeader {
  enum class Verdict : uint8_t {
    kTypical,  // it ends as those that RAR writes do, which chance bits hardly ever do
    kUnusual,
    kMalformed,
    kCutOff,
  };

  // In `changes`, 0 to 15 are added to the old length, modulo 16.
  static constexpr uint8_t kToZero = 0x40;
  static constexpr uint8_t kAsPrevious = 0x80;  // the new length of the symbol before

  // `bits` stands at the start of a byte whose top bit is 0. `code` is scratch, which on the GPU
  // cannot lie on the stack.
  template <class Reader>
  GUNRAR_HD Verdict read(Reader& bits, uint32_t input_end_bit, LevelCode& code) {
    offset = bits.bit_offset() / 8;
    bits.start_symbol();
    is_relative = (bits.take(2) & 1) != 0;
    const uint32_t coded_symbols = code.read(bits);
    if (bits.bit_offset() > input_end_bit) {
      return Verdict::kCutOff;
    }

    uint32_t used_symbols = 0;
    uint32_t at = 0;
    while (at < Tables::kSymbols) {
      bits.start_symbol();
      CodeCheck check;
      const uint32_t symbol = code.table.decode(bits, check);
      used_symbols |= 1U << symbol;
      // 16 and 17 repeat the last length, and 18 and 19 are zeros. The odd ones run longer.
      const uint32_t run = symbol < 16 ? 1 : symbol % 2 == 0 ? bits.take(3) + 3 : bits.take(7) + 11;
      if (bits.bit_offset() > input_end_bit) {
        return Verdict::kCutOff;
      }
      if (check.failed || (at == 0 && symbol / 2 == 8)) {
        return Verdict::kMalformed;
      }
      if (symbol < 16) {
        changes[at] = symbol;
      } else {
        write_run(at, run, symbol < 18);
      }
      at += run;
    }
    end_bit = bits.bit_offset();
    // RAR gives a code only to the symbols that it uses, and cuts the last run to fit.
    return used_symbols == coded_symbols && at == Tables::kSymbols ? Verdict::kTypical
                                                                   : Verdict::kUnusual;
  }

  // The two must not be the same.
  void apply(const Lengths& before, Lengths& after) const;

  uint32_t offset;
  uint32_t end_bit;
  // If not, `changes` are the new lengths themselves.
  bool is_relative;
  alignas(uint32_t) Lengths changes;

 private:
  GUNRAR_HD void write_run(uint32_t at, uint32_t run, bool is_repeat) {
    const uint8_t relative = is_repeat ? kAsPrevious : kToZero;
    const uint8_t absolute = is_repeat ? changes[at - 1] : 0;
    const uint8_t change = is_relative ? relative : absolute;
    const uint32_t end = at + run < Tables::kSymbols ? at + run : Tables::kSymbols;
    for (; at < end; ++at) {
      changes[at] = change;
    }
  }
};

}  // namespace gunrar::rar29
