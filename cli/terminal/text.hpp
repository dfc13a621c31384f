// UTF-8, and making text from an archive safe to show. None of it depends on the user's locale.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "common/utf8.hpp"

namespace gunrar::cli {

struct Character {
  char32_t code;
  size_t bytes;
  // If not, `code` is the value of the one byte.
  bool valid;
};

// `text` is not empty.
Character first_character(std::string_view text);

// Spells as \xNN the bytes of whatever could steer a terminal, end a line or reorder one.
std::string printable(std::string_view text);

// The same for a name that opens a line, which must not pass for one of the lines clients look for.
std::string printable_at_line_start(std::string_view name);

// Counts characters, not bytes.
std::string padded(std::string text, size_t width);

std::string ascii_lower(std::string_view text);
std::string with_case(std::string_view text, bool upper);

// As printf.
[[gnu::format(printf, 1, 2)]] std::string formatted(const char* format, ...);

std::string hexadecimal(std::span<const uint8_t> bytes);

// Local time, "2024-05-17 09:30" or with `seconds` "2024-05-17 09:30:05".
std::string local_time(int64_t since_epoch, bool seconds = false);

// The parts of a path; folder_of keeps the final slash.
std::string_view leaf_of(std::string_view path);
std::string_view folder_of(std::string_view path);

}  // namespace gunrar::cli
