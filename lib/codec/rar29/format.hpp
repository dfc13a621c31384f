// Constants of the compressed stream of RAR 2.9 to 4.x. docs/rar29.md describes it.
#pragma once

#include <array>
#include <cstdint>

#include "codec/lz/tables.hpp"

namespace gunrar::rar29 {

// The main alphabet: 256 literals, then these.
inline constexpr uint32_t kEndSymbol = 256;          // of a block or a member
inline constexpr uint32_t kRecordSymbol = 257;       // a filter record follows
inline constexpr uint32_t kRepeatSymbol = 258;       // the last match again
inline constexpr uint32_t kFirstRecentSymbol = 259;  // one of four recent distances, a new length
inline constexpr uint32_t kFirstPairSymbol = 263;    // two bytes from at most 256 back
inline constexpr uint32_t kFirstMatchSymbol = 271;   // a length slot; a new distance follows

// In the code for the low bits of distances: this match and 15 more have the latest low bits.
inline constexpr uint32_t kRepeatLowBitsSymbol = 16;

using Tables = lz::Tables<299, 60, 17, 28>;
using Lengths = std::array<uint8_t, Tables::kSymbols>;

// The longest distance that can be written. Matches may use it whatever the header declares.
inline constexpr uint32_t kDictionaryBytes = 4U << 20;

// The four low bits of the latest far distance, and how many more matches will use them unasked.
struct LowBits {
  // A GPU thread that starts in the middle of a block marks `value` with this until it reads one of
  // its own. The mark passes to `used` if a match depends on the assumption.
  static constexpr uint32_t kAssumed = 16;

  uint32_t value = 0;
  uint32_t repeats = 0;
  uint32_t used = 0;
};

// What a stream goes on with.
enum class Next : uint8_t {
  kHeader,   // of a block, at the start of a byte
  kSymbols,  // of an LZ block
  kPpmd,     // symbols of a PPMd block
  kNothing,  // damage has left no way to go on
};

// All that decides how the coming bits are read, unless they are PPMd's.
struct State {
  Next next = Next::kHeader;
  LowBits low_bits;
  Lengths lengths{};
};

}  // namespace gunrar::rar29
