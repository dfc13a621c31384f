// The fixed codes of RAR 1.5, and the rankings through which it adapts.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

namespace gunrar::legacy::rar15 {

// A canonical code over the numbers from 0 up, as how many codes there are of 1 to 12 bits.
using CodeShape = std::array<uint8_t, 12>;

// For the lengths 0 to 255: when they have been short of late, and when long.
inline constexpr std::array<CodeShape, 2> kLengthShapes = {{
    {0, 2, 1, 2, 2, 4, 5, 4, 4, 8, 0, 224},
    {0, 0, 5, 2, 2, 4, 5, 4, 4, 8, 2, 220},
}};

// For the places 0 to 256 in a ranking, from the most skewed to the flattest.
inline constexpr std::array<CodeShape, 5> kPlaceShapes = {{
    {0, 0, 0, 8, 8, 8, 9, 0, 0, 0, 0, 224},
    {0, 0, 0, 0, 4, 40, 16, 16, 4, 0, 47, 130},
    {0, 0, 0, 0, 2, 5, 46, 64, 116, 24, 0, 0},
    {0, 0, 0, 0, 0, 2, 14, 202, 33, 6, 0, 0},
    {0, 0, 0, 0, 0, 0, 0, 255, 2, 0, 0, 0},
}};

// The codes that say which kind of short match follows, each from the top of a byte. The last is a
// part of an earlier one, and has a place only while that one is lengthened by a bit.
struct KindCode {
  std::array<uint8_t, 15> codes;
  std::array<uint8_t, 15> lengths;
  uint8_t lengthened_kind;
};

inline constexpr std::array<KindCode, 2> kKindCodes = {{
    {{0x00, 0xA0, 0xD0, 0xE0, 0xF0, 0xF8, 0xFC, 0xFE, 0xFF, 0xC0, 0x80, 0x90, 0x98, 0x9C, 0xB0},
     {1, 3, 4, 4, 5, 6, 7, 8, 8, 4, 4, 5, 6, 6, 4},
     1},
    {{0x00, 0x40, 0x60, 0xA0, 0xD0, 0xE0, 0xF0, 0xF8, 0xFC, 0xC0, 0x80, 0x90, 0x98, 0x9C, 0xB0},
     {2, 3, 3, 3, 4, 4, 5, 6, 6, 4, 4, 5, 6, 6, 4},
     3},
}};

// The 256 byte values, roughly in the order of how often they have occurred.
class Ranking {
 public:
  // A value that occurs more than `max_count` times starts the counting afresh.
  explicit Ranking(uint8_t max_count) : max_count_(max_count) {
    for (size_t place = 0; place < entries_.size(); ++place) {
      entries_[place].value = place;
    }
  }

  // Puts the values in the order 0, 255, 254 and so on.
  void reverse() { std::reverse(entries_.begin() + 1, entries_.end()); }

  // Keeps the order, and gives each 32 places one count, from 7 down to 0.
  void flatten() {
    for (size_t place = 0; place < entries_.size(); ++place) {
      entries_[place].count = 7 - place / 32;
    }
    first_with_count_ = {224, 192, 160, 128, 96, 64, 32};
  }

  [[nodiscard]] uint8_t at(uint8_t place) const { return entries_[place].value; }

  // Returns the value at `place`, and moves it ahead of the others that have its count.
  uint8_t take(uint8_t place) {
    if (entries_[place].count >= max_count_) {
      flatten();
    }
    const uint8_t new_place = first_with_count_[entries_[place].count++]++;
    std::swap(entries_[place], entries_[new_place]);
    return entries_[new_place].value;
  }

 private:
  struct Entry {
    uint8_t value;
    uint8_t count;
  };

  std::array<Entry, 256> entries_{};
  std::array<uint8_t, 256> first_with_count_{};
  uint8_t max_count_;
};

}  // namespace gunrar::legacy::rar15
