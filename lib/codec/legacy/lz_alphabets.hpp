// RAR 2.0's slots for lengths and distances, and the coding of code lengths.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "codec/legacy/packed_input.hpp"
#include "codec/legacy/prefix_code.hpp"

namespace gunrar::legacy {

inline constexpr size_t kLengthSlots = 28;
inline constexpr size_t kShortMatchSlots = 8;

// The values of a main code. Literals and commands stand for their own numbers; then come matches
// of two bytes, as kShortMatch plus the distance, and all others, as kMatch plus the length.
inline constexpr uint32_t kShortMatch = 512;
inline constexpr uint32_t kMatch = 1024;

// Gives `count` symbols, from `first_symbol` on, adjoining ranges of values from `base` on.
template <size_t Symbols, class ExtraBits>
constexpr void assign_slots(Alphabet<Symbols>& alphabet, size_t first_symbol, size_t count,
                            uint32_t base, ExtraBits extra_bits_of_slot) {
  for (uint32_t slot = 0; slot < count; ++slot) {
    alphabet[first_symbol + slot] = {base, extra_bits_of_slot(slot)};
    base += 1U << extra_bits_of_slot(slot);
  }
}

constexpr uint32_t length_extra_bits(uint32_t slot) {
  return slot < 8 ? 0 : slot / 4 - 1;
}

constexpr uint32_t short_match_extra_bits(uint32_t slot) {
  return std::clamp(slot + 1, 2U, 6U);
}

constexpr uint32_t distance_extra_bits(uint32_t slot) {
  return slot < 4 ? 0 : std::min(slot / 2 - 1, 16U);
}

template <size_t Symbols>
constexpr Alphabet<Symbols> main_alphabet(size_t first_short_match) {
  Alphabet<Symbols> alphabet = plain_alphabet<Symbols>();
  assign_slots(alphabet, first_short_match, kShortMatchSlots, kShortMatch + 1,
               short_match_extra_bits);
  assign_slots(alphabet, Symbols - kLengthSlots, kLengthSlots, kMatch + 3, length_extra_bits);
  return alphabet;
}

// The lengths of matches at a recent distance.
inline constexpr auto kRecentLengthAlphabet = [] {
  Alphabet<kLengthSlots> alphabet{};
  assign_slots(alphabet, 0, kLengthSlots, 2, length_extra_bits);
  return alphabet;
}();

// Short matches far back would not pay, so the format counts lengths there from higher up.
constexpr uint32_t far_match_bonus(uint32_t distance) {
  return (distance >= 0x2000 ? 1 : 0) + (distance >= 0x40000 ? 1 : 0);
}

// The values of the code in which code lengths are written. Below 16 is a change to the length that
// the symbol had before; the others are these plus the size of the run.
inline constexpr uint32_t kRunOfPrevious = 256;
inline constexpr uint32_t kRunOfZeros = 512;

// Updates `lengths` from the input, and says whether that was well formed.
template <class Code>
[[nodiscard]] bool read_code_lengths(PackedInput& input, const Code& code, MutableBytes lengths) {
  for (size_t at = 0; at < lengths.size();) {
    const uint32_t value = input.read(code);
    if (value < kRunOfPrevious) {
      lengths[at] = (lengths[at] + value) & 0xF;
      ++at;
      continue;
    }
    const bool repeats = value < kRunOfZeros;
    if (value == kNoSymbol || (repeats && at == 0)) {
      return false;
    }
    const size_t count = std::min<size_t>(value & 0xFF, lengths.size() - at);
    const uint8_t length = repeats ? lengths[at - 1] : 0;
    std::fill_n(&lengths[at], count, length);
    at += count;
  }
  return true;
}

}  // namespace gunrar::legacy
