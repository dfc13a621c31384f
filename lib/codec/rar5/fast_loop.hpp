// The common symbols of symbol_step.hpp, as the CPU's fast loop looks them up.
#pragma once

#include "codec/lz/fast_loop.hpp"
#include "codec/rar5/symbol_step.hpp"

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

  static constexpr lz::SlotRange distance_of(uint32_t slot) {
    const DistanceSlot parts(slot);
    return {parts.base(), parts.extra_bits};
  }

  // A compiler would make branches of comparisons, so each term is the sign of a difference.
  static constexpr uint32_t length_bonus(uint32_t distance) {
    const auto reaches = [distance](uint32_t slot) {
      return (DistanceSlot(slot).base() - 1 - distance) >> 31;
    };
    return reaches(kFarSlot) + reaches(kFartherSlot) + reaches(kFarthestSlot);
  }
};

using FastLoop = lz::FastLoop<Grammar>;

}  // namespace gunrar::rar5
