// What the symbols of RAR 2.9 and RAR5 have in common: four codes, and the slots for lengths.
#pragma once

#include <cstdint>

#include "codec/lz/huffman.hpp"

namespace gunrar::lz {

// The arguments are the sizes of the alphabets. Their code lengths lie one after another.
template <uint32_t kMain, uint32_t kDistance, uint32_t kLowBits, uint32_t kLength>
struct Tables {
  static constexpr uint32_t kDistanceAt = kMain;
  static constexpr uint32_t kLowBitsAt = kDistanceAt + kDistance;
  static constexpr uint32_t kLengthAt = kLowBitsAt + kLowBits;
  static constexpr uint32_t kSymbols = kLengthAt + kLength;

  HuffmanTable<kMain, 10> main;
  HuffmanTable<kDistance, 8> distance;
  HuffmanTable<kLowBits, 6> low_bits;
  HuffmanTable<kLength, 7> length;

  // Returns false if some lengths claim more codes than exist. The tables work even so.
  GUNRAR_HD bool build(const uint8_t* lengths) {
    bool fit = main.build(lengths);
    fit &= distance.build(lengths + kDistanceAt);
    fit &= low_bits.build(lengths + kLowBitsAt);
    fit &= length.build(lengths + kLengthAt);
    return fit;
  }
};

// Lengths and distances are written as a slot, which stands for a base value, and extra bits.
struct SlotRange {
  uint32_t base, extra_bits;
};

// Lengths: four slots for each count of extra bits.
GUNRAR_HD constexpr SlotRange length_slot(uint32_t slot) {
  const uint32_t group = slot / 4;
  const uint32_t extra_bits = group - (group != 0 ? 1 : 0);
  return {2 + ((slot - 4 * extra_bits) << extra_bits), extra_bits};
}

template <class Reader>
GUNRAR_HD uint32_t read_length(Reader& bits, uint32_t slot) {
  const auto [base, extra_bits] = length_slot(slot);
  return base + bits.take(extra_bits);
}

}  // namespace gunrar::lz
