#include "select/time_filter.hpp"

#include <algorithm>
#include <array>
#include <ctime>
#include <string>

#include "parse/numbers.hpp"
#include "terminal/text.hpp"

namespace gunrar::cli {
namespace {

constexpr std::string_view kDigits = "0123456789";

std::string take_letters(std::string_view& value) {
  const size_t count = std::min(ascii_lower(value).find_first_not_of("mcao"), value.size());
  std::string letters = ascii_lower(value.substr(0, count));
  value.remove_prefix(count);
  return letters;
}

}  // namespace

void TimeFilter::add(Side side, std::string_view letters, int64_t seconds) {
  const auto has = [&](char letter) { return letters.find(letter) != std::string_view::npos; };
  const auto bound = [&](gunrar_time gunrar_entry::*time) {
    // The later of two switches wins.
    std::erase_if(bounds_, [&](const Bound& old) { return old.time == time && old.side == side; });
    bounds_.push_back({time, side, seconds, has('o')});
  };
  if (has('m') || (!has('c') && !has('a'))) {
    bound(&gunrar_entry::modified);
  }
  if (has('c')) {
    bound(&gunrar_entry::created);
  }
  if (has('a')) {
    bound(&gunrar_entry::accessed);
  }
}

bool TimeFilter::add_date(Side side, std::string_view value) {
  const std::string letters = take_letters(value);
  std::string digits(value);
  std::erase_if(digits, [](char c) { return kDigits.find(c) == std::string_view::npos; });
  // What is left off at the end is the start of the year, month, day and so on.
  constexpr std::string_view kEarliest = "00000101000000";
  if (digits.size() < 4 || digits.size() > kEarliest.size() || digits.size() % 2 != 0) {
    return false;
  }
  digits += kEarliest.substr(digits.size());
  tm parts{};
  if (strptime(digits.c_str(), "%Y%m%d%H%M%S", &parts) != digits.c_str() + digits.size()) {
    return false;
  }
  parts.tm_isdst = -1;
  add(side, letters, mktime(&parts));
  return true;
}

bool TimeFilter::add_age(Side side, std::string_view value) {
  constexpr std::string_view kUnits = "dhms";
  constexpr std::array<int64_t, 4> kUnitSeconds{86400, 3600, 60, 1};
  const std::string letters = take_letters(value);
  int64_t seconds = 0;
  do {
    const size_t digits = value.find_first_not_of(kDigits);
    const std::optional<uint64_t> count = parse_count(value.substr(0, digits));
    const size_t unit = digits < value.size() ? kUnits.find(ascii_lower(value)[digits]) : SIZE_MAX;
    if (!count || *count > UINT32_MAX || unit == SIZE_MAX) {
      return false;
    }
    seconds += static_cast<int64_t>(*count) * kUnitSeconds[unit];
    value.remove_prefix(digits + 1);
  } while (!value.empty());
  add(side, letters, time(nullptr) - seconds);
  return true;
}

bool TimeFilter::passes(const gunrar_entry& entry) const {
  bool has_plain = false;
  bool all_plain_hold = true;
  for (const Bound& bound : bounds_) {
    const bool holds =
        ((entry.*bound.time).seconds >= bound.seconds) == (bound.side == Side::kFrom);
    if (bound.suffices && holds) {
      return true;
    }
    has_plain |= !bound.suffices;
    all_plain_hold &= bound.suffices || holds;
  }
  return bounds_.empty() || (has_plain && all_plain_hold);
}

}  // namespace gunrar::cli
