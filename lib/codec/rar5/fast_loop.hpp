// The common symbols of symbol_step.hpp, as the CPU's fast loop looks them up.
#pragma once

#include "codec/lz/fast_loop.hpp"
#include "codec/rar5/tables.hpp"

namespace gunrar::rar5 {

struct Grammar {
  using Tables = rar5::Tables;

  static constexpr lz::Meaning meaning_of(uint32_t symbol) {
    if (symbol < lz::kLiterals) {
      return {lz::Meaning::kLiteral, {symbol, 0}};
    }
    if (symbol >= kFirstMatchSymbol) {
      return {lz::Meaning::kMatch, lz::length_slot(symbol - kFirstMatchSymbol)};
    }
    if (symbol >= kFirstRecentSymbol) {
      return {lz::Meaning::kRecent, {symbol - kFirstRecentSymbol, 0}};
    }
    return {symbol == kRepeatSymbol ? lz::Meaning::kRepeat : lz::Meaning::kOther};
  }

  static constexpr lz::Slot distance_of(uint32_t slot) {
    const uint32_t extra_bits = std::max(slot / 2, 1U) - 1;
    return {1 + ((slot - 2 * extra_bits) << extra_bits), extra_bits};
  }

  // One more past 256 bytes, 8 KiB and 256 KiB. A compiler would make branches of comparisons.
  static constexpr uint32_t length_bonus(uint32_t distance) {
    return ((0x100 - distance) >> 31) + ((0x2000 - distance) >> 31) + ((0x40000 - distance) >> 31);
  }
};

using FastLoop = lz::FastLoop<Grammar>;

}  // namespace gunrar::rar5
