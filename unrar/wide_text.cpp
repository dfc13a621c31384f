#include "wide_text.hpp"

#include "common/mapped_bytes.hpp"
#include "common/utf8.hpp"

namespace gunrar::unrar {

std::wstring to_wide(std::string_view text) {
  std::wstring wide;
  for (bool is_marked = false; !text.empty();) {
    const Utf8Character next = decode_utf8(text);
    if (next.size == 0 && !is_marked) {
      wide += kMappedBytesMark;
      is_marked = true;
    }
    wide += static_cast<wchar_t>(next.size != 0 ? next.value
                                                : kMappedByteBase + static_cast<uint8_t>(text[0]));
    text.remove_prefix(std::max<size_t>(next.size, 1));
  }
  return wide;
}

std::string to_narrow(const wchar_t* text) {
  std::string narrow;
  for (bool is_marked = false; text != nullptr && *text != 0; ++text) {
    const auto code = static_cast<char32_t>(*text);
    if (code == kMappedBytesMark) {
      is_marked = true;
    } else if (is_marked && code >= kMappedByteBase + 0x80 && code <= kMappedByteBase + 0xFF) {
      narrow += static_cast<char>(code - kMappedByteBase);
    } else {
      append_utf8(narrow, code);
    }
  }
  return narrow;
}

}  // namespace gunrar::unrar
