// RAR for Unix stores a byte of a name or password that its locale cannot decode as the character
// kMappedByteBase + byte, and puts kMappedBytesMark before the first such byte of a text.
#pragma once

namespace gunrar {

inline constexpr char32_t kMappedBytesMark = 0xFFFE;
inline constexpr char32_t kMappedByteBase = 0xE000;

}  // namespace gunrar
