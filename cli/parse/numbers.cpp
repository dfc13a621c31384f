#include "parse/numbers.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "terminal/text.hpp"

namespace gunrar::cli {

std::optional<uint64_t> parse_count(std::string_view text) {
  uint64_t count = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, count);
  return error == std::errc() && stop == end ? std::optional(count) : std::nullopt;
}

std::optional<uint64_t> parse_size(std::string_view text, uint64_t default_unit) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  const std::string suffix = ascii_lower(text.substr(digits.size()));
  uint64_t unit = suffix == "b" ? 1 : default_unit;
  if (!suffix.empty() && suffix != "b") {
    const size_t power = std::string_view("kmgt").find(suffix[0]);
    const std::string rest = suffix.substr(1);
    if (power == std::string_view::npos || (!rest.empty() && rest != "b" && rest != "ib")) {
      return std::nullopt;
    }
    unit = uint64_t{1024} << (10 * power);
  }
  const std::optional<uint64_t> count = parse_count(digits);
  return count && *count <= UINT64_MAX / unit ? std::optional(*count * unit) : std::nullopt;
}

std::optional<uint64_t> parse_milliseconds(std::string_view text) {
  constexpr double kMostSeconds = 1e9;
  double seconds = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, seconds, std::chars_format::fixed);
  const bool is_valid =
      error == std::errc() && stop == end && seconds >= 0 && seconds <= kMostSeconds;
  return is_valid ? std::optional(static_cast<uint64_t>(std::ceil(seconds * 1000))) : std::nullopt;
}

std::string readable_size(double bytes) {
  constexpr std::array kUnits{"B", "kB", "MB", "GB", "TB"};
  size_t unit = 0;
  for (; bytes >= 999.95 && unit + 1 < kUnits.size(); ++unit) {
    bytes /= 1000;
  }
  return formatted("%.*f %s", unit == 0 ? 0 : 1, bytes, kUnits[unit]);
}

uint64_t percent_of(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : static_cast<uint64_t>(static_cast<__uint128_t>(part) * 100 / whole);
}

}  // namespace gunrar::cli
