#include "parse/dated_name.hpp"

#include <algorithm>
#include <array>

#include "run/inputs.hpp"
#include "terminal/text.hpp"

namespace gunrar::cli {
namespace {

std::string time_field(const char* conversion, const tm& parts) {
  std::array<char, 16> text{};
  return {text.data(), strftime(text.data(), text.size(), conversion, &parts)};
}

// A run of one letter gives that many digits, from the right.
std::string expand(std::string_view format, const tm& parts, unsigned number) {
  constexpr std::string_view kLetters = "ymwadehis";
  constexpr std::array kConversions{"%Y", "%m", "%V", "%u", "%d", "%j", "%H", "%M", "%S"};
  const std::string lower = ascii_lower(format);
  std::string text;
  bool follows_hours = false;
  for (size_t at = 0, end = 0; at < format.size(); at = end) {
    if (format[at] == '{') {
      end = std::min(format.find('}', at), format.size());
      text += format.substr(at + 1, end++ - at - 1);
      continue;
    }
    end = std::min(lower.find_first_not_of(lower[at], at), lower.size());
    const size_t width = end - at;
    const char letter = lower[at] == 'm' && std::exchange(follows_hours, false) ? 'i' : lower[at];
    follows_hours |= letter == 'h';
    if (letter == 'n') {
      text += formatted("%0*u", static_cast<int>(width), number);
    } else if (letter == 'm' && width == 3) {
      text += time_field("%b", parts);
    } else if (const size_t field = kLetters.find(letter); field != std::string_view::npos) {
      const std::string digits = std::string(width, '0') + time_field(kConversions[field], parts);
      text += digits.substr(digits.size() - width);
    } else {
      text += format.substr(at, width);
    }
  }
  return text;
}

}  // namespace

std::string dated_name(std::string_view name, std::string_view format, time_t now) {
  const bool comes_first = format.starts_with('+');
  format.remove_prefix(comes_first ? 1 : 0);
  format = format.empty() ? "YYYYMMDDHHMMSS" : format;
  tm parts{};
  localtime_r(&now, &parts);
  const std::string_view leaf = leaf_of(name);
  const size_t dot = std::min(leaf.rfind('.'), leaf.size());
  const auto with_number = [&](unsigned number) {
    std::string dated(leaf);
    dated.insert(comes_first ? 0 : dot, expand(format, parts, number));
    return std::string(folder_of(name)) + dated + (dot == leaf.size() ? ".rar" : "");
  };
  unsigned number = 1;
  while (with_number(number + 1) != with_number(number) && is_file(with_number(number + 1))) {
    ++number;
  }
  return with_number(number);
}

}  // namespace gunrar::cli
