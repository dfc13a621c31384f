// UTF-8 as RAR treats it in passwords and names: surrogates count as characters.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

namespace gunrar {

// RAR for Unix stores a byte that its locale cannot decode as kMappedByteBase + byte, and puts
// kMappedBytesMark before the first such byte of a text.
inline constexpr char32_t kMappedBytesMark = 0xFFFE;
inline constexpr char32_t kMappedByteBase = 0xE000;

struct Utf8Character {
  char32_t value = 0;
  size_t size = 0;  // 0 if the bytes are not UTF-8
};

// Decodes the first character of `text`, which is not empty.
constexpr Utf8Character decode_utf8(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const auto size = static_cast<size_t>(std::countl_one(lead));
  if (size == 0) {
    return {lead, 1};
  }
  if (size == 1 || size > 4 || size > text.size()) {
    return {};
  }
  char32_t value = lead & (0x7FU >> size);
  for (const char byte : text.substr(1, size - 1)) {
    if ((byte & 0xC0) != 0x80) {
      return {};
    }
    value = value << 6 | (byte & 0x3F);
  }
  constexpr char32_t kSmallestOfSize[] = {0, 0, 0x80, 0x800, 0x10000};
  if (value < kSmallestOfSize[size] || value > 0x10FFFF) {
    return {};
  }
  return {value, size};
}

// Calls put(byte) one to four times.
template <class Put>
constexpr void encode_utf8(char32_t character, Put put) {
  if (character < 0x80) {
    put(static_cast<uint8_t>(character));
    return;
  }
  const int size = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
  put(static_cast<uint8_t>(0xFF00U >> size | character >> 6 * (size - 1)));
  for (int shift = 6 * (size - 2); shift >= 0; shift -= 6) {
    put(static_cast<uint8_t>(0x80 | (character >> shift & 0x3F)));
  }
}

}  // namespace gunrar
