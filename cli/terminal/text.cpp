#include "terminal/text.hpp"

#include <algorithm>
#include <array>
#include <clocale>
#include <cstdarg>
#include <cstdio>
#include <ctime>
#include <cwctype>

#include "common/utf8.hpp"

namespace gunrar::cli {
namespace {

bool is_continuation(char byte) {
  return (static_cast<uint8_t>(byte) & 0xC0) == 0x80;
}

bool is_control(char32_t code) {
  const bool separates_lines_or_overrides_direction = code >= 0x2028 && code <= 0x202E;
  const bool isolates_direction = code >= 0x2066 && code <= 0x2069;
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || separates_lines_or_overrides_direction ||
         isolates_direction;
}

}  // namespace

Character first_character(std::string_view text) {
  const Utf8Character decoded = decode_utf8(text);
  if (decoded.size == 0 || decoded.is_surrogate()) {
    return {static_cast<uint8_t>(text[0]), 1, false};
  }
  return {decoded.value, decoded.size, true};
}

std::string printable(std::string_view text) {
  if (std::all_of(text.begin(), text.end(), [](char c) { return c >= ' ' && c <= '~'; })) {
    return std::string(text);
  }
  std::string shown;
  while (!text.empty()) {
    const Character next = first_character(text);
    const std::string_view bytes = text.substr(0, next.bytes);
    if (next.valid && !is_control(next.code)) {
      shown += bytes;
    } else {
      for (const char byte : bytes) {
        shown += formatted("\\x%02x", static_cast<uint8_t>(byte));
      }
    }
    text.remove_prefix(next.bytes);
  }
  return shown;
}

std::string printable_at_line_start(std::string_view name) {
  static constexpr std::array<std::string_view, 17> kOpenings{
      "All OK",  "Extracting", "Creating",    "Testing",      "...",        "ERROR",
      "WARNING", "Cannot ",    "Incorrect ",  "Checksum ",    "Unexpected", "Write error",
      "Insert ", "No files",   "Reconstruct", "Total errors", "Program "};
  // Clients strip blanks before they match, and not only ASCII ones.
  const auto first_ascii =
      std::find_if(name.begin(), name.end(), [](char c) { return c > ' ' && c <= '~'; });
  const std::string_view start = name.substr(first_ascii - name.begin());
  const bool misleads = std::any_of(kOpenings.begin(), kOpenings.end(),
                                    [&](auto opening) { return start.starts_with(opening); });
  return (misleads ? "./" : "") + printable(name);
}

std::string padded(std::string text, size_t width) {
  const size_t characters = text.size() - std::count_if(text.begin(), text.end(), is_continuation);
  text.append(width - std::min(width, characters), ' ');
  return text;
}

std::string ascii_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return lower;
}

std::string with_case(std::string_view text, bool upper) {
  static const auto unicode = [] {
    locale_t found = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return found != nullptr ? found : newlocale(LC_CTYPE_MASK, "C", nullptr);
  }();
  std::string changed;
  while (!text.empty()) {
    const Character next = first_character(text);
    if (next.valid) {
      append_utf8(changed, upper ? towupper_l(next.code, unicode) : towlower_l(next.code, unicode));
    } else {
      changed += text[0];
    }
    text.remove_prefix(next.bytes);
  }
  return changed;
}

std::string formatted(const char* format, ...) {
  std::string text(64, '\0');
  while (true) {
    va_list values;
    va_start(values, format);
    const size_t needed = std::max(0, vsnprintf(text.data(), text.size() + 1, format, values));
    va_end(values);
    const bool fitted = needed <= text.size();
    text.resize(needed);
    if (fitted) {
      return text;
    }
  }
}

std::string hexadecimal(std::span<const uint8_t> bytes) {
  constexpr std::string_view kHexDigits = "0123456789abcdef";
  std::string text;
  for (const uint8_t byte : bytes) {
    text += {kHexDigits[byte >> 4], kHexDigits[byte & 15]};
  }
  return text;
}

std::string local_time(int64_t since_epoch, bool seconds) {
  const time_t time = since_epoch;
  tm parts{};
  std::array<char, 40> text{};
  if (localtime_r(&time, &parts) != nullptr) {
    strftime(text.data(), text.size(), seconds ? "%F %T" : "%F %R", &parts);
  }
  return text.data();
}

std::string_view leaf_of(std::string_view path) {
  return path.substr(folder_of(path).size());
}

std::string_view folder_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash + 1);
}

}  // namespace gunrar::cli
