// Text in another encoding as UTF-8, by iconv.
#pragma once

#include <iconv.h>

#include <cerrno>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include "common/utf8.hpp"

namespace gunrar {

// Opening one is slow, so keep it for many texts. One thread at a time.
class ToUtf8 {
 public:
  // Throws std::system_error if the C library lacks the encoding.
  explicit ToUtf8(const char* encoding) : converter_(iconv_open("UTF-8", encoding)) {
    if (reinterpret_cast<intptr_t>(converter_) == -1) {
      throw std::system_error(errno, std::generic_category(), encoding);
    }
  }
  ~ToUtf8() { iconv_close(converter_); }
  ToUtf8(const ToUtf8&) = delete;
  ToUtf8& operator=(const ToUtf8&) = delete;

  // Nothing if the text is not valid in the encoding.
  std::optional<std::string> convert(std::string_view text) {
    // A few encodings have bytes that stand for several characters.
    constexpr size_t kMostGrowth = 16;
    std::string converted(text.size() * kMostGrowth, '\0');
    char* in = const_cast<char*>(text.data());
    char* out = converted.data();
    size_t in_left = text.size();
    size_t out_left = converted.size();
    const bool is_valid = iconv(converter_, &in, &in_left, &out, &out_left) != SIZE_MAX;
    // This yields a character that was held back for a possible accent, and resets the state.
    iconv(converter_, nullptr, nullptr, &out, &out_left);
    converted.resize(converted.size() - out_left);
    return is_valid ? std::optional(converted) : std::nullopt;
  }

  // Each unit of `unit_bytes` that the encoding does not allow becomes substitute(unit). Bytes
  // after the last whole unit are dropped.
  template <class Substitute>
  std::string convert(std::string_view text, size_t unit_bytes, Substitute substitute) {
    // No unit, and no substitute, takes more than this as UTF-8.
    constexpr size_t kMostBytesPerUnit = 4;
    std::string converted(text.size() / unit_bytes * kMostBytesPerUnit, '\0');
    char* in = const_cast<char*>(text.data());
    char* out = converted.data();
    size_t in_left = text.size() - text.size() % unit_bytes;
    size_t out_left = converted.size();
    while (in_left != 0 && iconv(converter_, &in, &in_left, &out, &out_left) == SIZE_MAX) {
      encode_utf8(substitute(std::string_view(in, unit_bytes)), [&](uint8_t byte) {
        *out++ = static_cast<char>(byte);
        --out_left;
      });
      in += unit_bytes;
      in_left -= unit_bytes;
    }
    converted.resize(converted.size() - out_left);
    return converted;
  }

 private:
  iconv_t converter_;
};

// Windows allows a surrogate without its partner in a name. It is encoded like any other character,
// so that different names stay different.
inline std::string utf16_to_utf8(std::string_view text, ToUtf8& converter, bool big_endian) {
  return converter.convert(text, 2, [big_endian](std::string_view unit) -> char32_t {
    return static_cast<uint8_t>(unit[big_endian ? 0 : 1]) << 8 |
           static_cast<uint8_t>(unit[big_endian ? 1 : 0]);
  });
}

}  // namespace gunrar
