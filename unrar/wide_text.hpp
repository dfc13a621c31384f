// The interface's wide strings, and its buffers of fixed size.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace gunrar::unrar {

// A byte that is not UTF-8 becomes a private character, as in UnRAR, and to_narrow() restores it.
std::wstring to_wide(std::string_view text);
// Null is empty.
std::string to_narrow(const wchar_t* text);

// Cuts the text to fit, and ends it with a NUL. The buffer may be a field of a packed struct.
template <class Char>
void copy_text(std::basic_string<Char> text, void* buffer, size_t capacity) {
  if (buffer != nullptr && capacity != 0) {
    text.resize(std::min(text.size(), capacity - 1));
    std::copy_n(reinterpret_cast<const char*>(text.c_str()), (text.size() + 1) * sizeof(Char),
                static_cast<char*>(buffer));
  }
}

}  // namespace gunrar::unrar
