// Counts and sizes, as people type and read them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gunrar::cli {

std::optional<uint64_t> parse_count(std::string_view text);

// "512", "64k", "2G" or "2GiB", in powers of 1024. A bare number counts `default_unit`s.
std::optional<uint64_t> parse_size(std::string_view text, uint64_t default_unit = 1);
// Reads seconds, which may have a fraction, and rounds up.
std::optional<uint64_t> parse_milliseconds(std::string_view text);

// "12.3 MB", in powers of 1000.
std::string readable_size(double bytes);

// Rounded down; 0 if `whole` is.
uint64_t percent_of(uint64_t part, uint64_t whole);

}  // namespace gunrar::cli
