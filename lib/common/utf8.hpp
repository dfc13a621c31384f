// UTF-8, one character at a time, for code that has to keep or look at the bytes that are not.
#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

namespace gunrar {

struct Utf8Character {
  char32_t value = 0;
  size_t size = 0;  // 0 if the bytes are not UTF-8

  // RAR takes these for characters in names and passwords, though the standard does not.
  [[nodiscard]] constexpr bool is_surrogate() const { return value >= 0xD800 && value < 0xE000; }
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

inline void append_utf8(std::string& text, char32_t character) {
  encode_utf8(character, [&](uint8_t byte) { text.push_back(static_cast<char>(byte)); });
}

inline bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const Utf8Character next = decode_utf8(text);
    if (next.size == 0 || next.is_surrogate()) {
      return false;
    }
    text.remove_prefix(next.size);
  }
  return true;
}

}  // namespace gunrar
