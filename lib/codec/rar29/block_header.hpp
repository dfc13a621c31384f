// The header of an LZ block, which says how the code lengths change.
#pragma once

#include <cstdint>

#include "codec/rar29/format.hpp"

namespace gunrar::rar29 {

// How a header is read does not depend on the lengths before it. So headers can be read in any
// order, and only have to be applied in the right one.
struct BlockHeader {
  enum class Verdict : uint8_t {
    kTypical,  // it has every mark of a header that RAR wrote, which chance bits hardly ever have
    kUnusual,
    kMalformed,
    kCutOff,
  };

  // The header starts at `data[offset]`, whose top bit is 0. The input has lz::kInputPadding.
  // With `only_typical` it gives up early, and reads no further than it has to.
  Verdict read(const uint8_t* data, uint32_t offset, uint32_t input_end_bit, bool only_typical);
  void apply(Lengths& lengths) const;

  uint32_t offset = 0;
  uint32_t end_bit = 0;
  // If not, `changes` are the new lengths themselves.
  bool is_relative = false;
  Lengths changes;
};

// A block whose first bit is 1 is PPMd's.
constexpr bool starts_ppmd_block(uint8_t first_byte) {
  return first_byte >= 0x80;
}

// The code in which the changes are written has 20 symbols, whose lengths come first, four bits
// each. A header holds at most 404 of those symbols, too few for a Huffman code of over 12 bits.
inline constexpr uint32_t kLevelSymbols = 20;
inline constexpr uint32_t kLevelEscape = 15;
inline constexpr uint32_t kMaxTypicalLevelBits = 12;

}  // namespace gunrar::rar29
