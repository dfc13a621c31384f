// The common symbols of symbol_step.hpp, as the CPU's fast loop looks them up. The loop leaves the
// symbol that repeats low bits to the step, and must not be run until those repeats are used up.
#pragma once

#include "codec/lz/fast_loop.hpp"
#include "codec/rar29/symbol_step.hpp"

namespace gunrar::rar29 {

struct Grammar {
  using Tables = rar29::Tables;

  static constexpr lz::Meaning meaning_of(uint32_t symbol) {
    if (symbol < lz::kLiterals) {
      return {lz::Meaning::kLiteral, {symbol, 0}};
    }
    if (symbol >= kFirstMatchSymbol) {
      const auto [base, extra_bits] = lz::length_slot(symbol - kFirstMatchSymbol);
      return {lz::Meaning::kMatch, {base + 1, extra_bits}};
    }
    if (symbol >= kFirstPairSymbol) {
      return {lz::Meaning::kPair, pair_slot(symbol - kFirstPairSymbol)};
    }
    if (symbol >= kFirstRecentSymbol) {
      return {lz::Meaning::kRecent, {symbol - kFirstRecentSymbol, 0}};
    }
    return {symbol == kRepeatSymbol ? lz::Meaning::kRepeat : lz::Meaning::kOther};
  }

  static constexpr lz::SlotRange distance_of(uint32_t slot) { return distance_slot(slot); }
  static constexpr uint32_t length_bonus(uint32_t distance) { return far_length_bonus(distance); }
};

using FastLoop = lz::FastLoop<Grammar>;

}  // namespace gunrar::rar29
