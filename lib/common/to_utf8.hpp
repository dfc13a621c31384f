// Text in another encoding as UTF-8.
#pragma once

#include <iconv.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/utf8.hpp"

namespace gunrar {

// Opening one is slow, so keep it for many texts. One thread at a time.
class ToUtf8 {
 public:
  // Null if iconv lacks the encoding.
  static std::unique_ptr<ToUtf8> open(const char* encoding) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    return std::unique_ptr<ToUtf8>(
        reinterpret_cast<intptr_t>(converter) != -1 ? new ToUtf8(converter) : nullptr);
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

 private:
  explicit ToUtf8(iconv_t converter) : converter_(converter) {}

  iconv_t converter_;
};

// This is not left to iconv, which needs a gconv module that small containers lack, and refuses a
// surrogate without its partner. Windows allows one in a name, so it is encoded like any other
// character, and different names stay different. A last odd byte is dropped.
inline std::string utf16_to_utf8(std::string_view text, std::endian order = std::endian::little) {
  const size_t high = order == std::endian::little ? 1 : 0;
  const auto unit_at = [&](size_t at) -> char32_t {
    return static_cast<uint8_t>(text[at + high]) << 8 | static_cast<uint8_t>(text[at + 1 - high]);
  };
  std::string converted;
  converted.reserve(text.size());
  for (size_t at = 0; at + 2 <= text.size(); at += 2) {
    char32_t character = unit_at(at);
    if ((character & 0xFC00) == 0xD800 && at + 4 <= text.size() &&
        (unit_at(at + 2) & 0xFC00) == 0xDC00) {
      at += 2;
      character = 0x10000 + ((character & 0x3FF) << 10 | (unit_at(at) & 0x3FF));
    }
    append_utf8(converted, character);
  }
  return converted;
}

}  // namespace gunrar
