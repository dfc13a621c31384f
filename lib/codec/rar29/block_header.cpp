#include "codec/rar29/block_header.hpp"

#include <algorithm>
#include <cstring>

#include "codec/lz/bit_reader.hpp"
#include "codec/rar29/symbol_step.hpp"

namespace gunrar::rar29 {
namespace {

// In `changes`, 0 to 15 are added to the old length, modulo 16.
constexpr uint8_t kToZero = 0x40;
constexpr uint8_t kAsPrevious = 0x80;  // the new length of the symbol before

struct LevelLengths {
  // A run of zeros may reach past the last symbol.
  std::array<uint8_t, kLevelSymbols + 17> lengths{};
  uint32_t coded_symbols = 0;  // a bit for each
  bool is_typical = false;
};

// An escape is followed by 0 for a true length of 15, or by the size of a run of zeros, less two.
LevelLengths read_level_lengths(lz::BitReader& bits) {
  LevelLengths level;
  uint32_t claimed = 0;
  uint32_t longest = 0;
  for (uint32_t symbol = 0; symbol < kLevelSymbols;) {
    bits.fill();
    const uint32_t length = bits.take(4);
    if (const uint32_t zeros = length == kLevelEscape ? bits.take(4) : 0; zeros != 0) {
      symbol += zeros + 2;
      continue;
    }
    claimed += (1U << lz::kMaxCodeBits >> length) % (1U << lz::kMaxCodeBits);
    longest = std::max(longest, length);
    level.coded_symbols |= (length != 0 ? 1U : 0U) << symbol;
    level.lengths[symbol++] = length;
  }
  level.is_typical = claimed == 1U << lz::kMaxCodeBits && longest <= kMaxTypicalLevelBits;
  return level;
}

}  // namespace

BlockHeader::Verdict BlockHeader::read(const uint8_t* data, uint32_t header_offset,
                                       uint32_t input_end_bit, bool only_typical) {
  offset = header_offset;
  lz::BitReader bits(data, offset * 8 + 1);
  is_relative = bits.take(1) != 0;
  const LevelLengths level = read_level_lengths(bits);
  if (bits.bit_offset() > input_end_bit) {
    return Verdict::kCutOff;
  }
  if (only_typical && !level.is_typical) {
    return Verdict::kUnusual;
  }
  lz::HuffmanTable<kLevelSymbols, 7> code;
  code.build(level.lengths.data());

  uint32_t used_symbols = 0;
  uint32_t at = 0;
  while (at < changes.size()) {
    bits.fill();
    CodeCheck check;
    const uint32_t symbol = code.decode(bits, check);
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
      const uint8_t relative = symbol < 18 ? kAsPrevious : kToZero;
      const uint8_t absolute = symbol < 18 ? changes[at - 1] : 0;
      std::memset(&changes[at], is_relative ? relative : absolute,
                  std::min<size_t>(run, changes.size() - at));
    }
    at += run;
  }
  end_bit = bits.bit_offset();
  // RAR gives a code only to the symbols that it uses, and cuts the last run to fit.
  const bool is_typical =
      level.is_typical && used_symbols == level.coded_symbols && at == changes.size();
  return is_typical ? Verdict::kTypical : Verdict::kUnusual;
}

void BlockHeader::apply(Lengths& lengths) const {
  if (!is_relative) {
    lengths = changes;
    return;
  }
  // This loop vectorises, because the repeats are left to the next.
  const Lengths own_changes = changes;
  for (size_t symbol = 0; symbol < lengths.size(); ++symbol) {
    const uint8_t changed = (lengths[symbol] + own_changes[symbol]) % 16;
    lengths[symbol] = own_changes[symbol] == kToZero ? 0 : changed;
  }
  for (size_t symbol = 0; symbol < lengths.size();) {
    const void* repeat = std::memchr(&changes[symbol], kAsPrevious, changes.size() - symbol);
    if (repeat == nullptr) {
      break;
    }
    symbol = static_cast<const uint8_t*>(repeat) - changes.data();
    // read() refuses a header that starts with a repeat.
    for (const uint8_t previous = lengths[symbol - 1];
         symbol < lengths.size() && changes[symbol] == kAsPrevious; ++symbol) {
      lengths[symbol] = previous;
    }
  }
}

}  // namespace gunrar::rar29
