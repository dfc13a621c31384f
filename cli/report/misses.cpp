#include "report/misses.hpp"

#include <algorithm>

#include "run/stop.hpp"
#include "terminal/text.hpp"

namespace gunrar::cli {
namespace {

// Null if nothing about the mask is suspect.
const char* likely_cause(std::string_view mask) {
  if (!is_utf8(mask)) {
    return "its encoding is not UTF-8";
  }
  if (mask.find('\\') != std::string_view::npos) {
    return "folders are separated by /, not by a backslash";
  }
  const bool is_ascii = std::ranges::all_of(mask, [](char byte) { return (byte & 0x80) == 0; });
  return is_ascii ? nullptr
                  : "names are compared byte for byte, so check its encoding (UTF-8) and whether "
                    "accents are composed (NFC) or not (NFD)";
}

}  // namespace

void explain_misses(const Options& options, const MemberFilter& filter, const Passwords& passwords,
                    Console& console, Totals& totals) {
  if (stopping()) {
    return;
  }
  if (totals.has_password_failure()) {
    passwords.explain_misfit();
  }
  const bool is_listing = options.command == Command::kList;
  for (const GivenMask& given : filter.unmatched()) {
    const char* cause = likely_cause(given.mask);
    const bool is_listed = given.list_file.has_value();
    std::string line = "No member matches " + printable(given.mask);
    if (is_listed) {
      line +=
          " from " + (given.list_file->empty() ? "standard input" : printable(*given.list_file));
    }
    line += cause != nullptr ? std::string("; ") + cause : "";
    // Clients pass a standing set of -x masks, and some take any text on standard error for a
    // failure. Where nothing at all was taken, "No files to extract" or an empty listing says it.
    if (is_listed || !is_utf8(given.mask) || (!given.excludes && totals.members() != 0)) {
      console.complain(line);
    } else if (given.excludes && !is_listing) {
      console.say(line + '\n');
    }
    if (is_listed && !given.excludes && !is_listing && !has_wildcard(given.mask)) {
      totals.count_error(ExitCode::kNoFiles);
    }
  }
}

}  // namespace gunrar::cli
