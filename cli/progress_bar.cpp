#include "progress_bar.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <cstdlib>

#include "numbers.hpp"
#include "stats.hpp"
#include "text.hpp"

namespace gunrar::cli {
namespace {

size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col != 0 ? size.ws_col : 80;
}

std::string time_left(double seconds) {
  constexpr double kTooLongToTell = 100 * 3600;
  if (!std::isfinite(seconds) || seconds >= kTooLongToTell) {
    return "-:--";
  }
  const auto whole = static_cast<unsigned>(std::ceil(seconds));
  return whole >= 3600 ? formatted("%u:%02u:%02u", whole / 3600, whole / 60 % 60, whole % 60)
                       : formatted("%u:%02u", whole / 60, whole % 60);
}

}  // namespace

bool ProgressBar::is_wanted(const Options& options) {
  const char* terminal = std::getenv("TERM");

  const bool quiet = options.messages.silent || options.messages.errors_only;
  return !quiet && options.messages.percentages && isatty(STDERR_FILENO) != 0 &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

std::string ProgressBar::render(const JobStats& stats, const std::string& label) {
  constexpr double kShownAfterSeconds = 0.1;
  constexpr size_t kNarrowest = 8;
  constexpr size_t kWidest = 40;
  const double seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - started_).count();
  if (seconds < kShownAfterSeconds) {
    return {};
  }
  const uint64_t total = std::max(stats.bytes_total, stats.bytes_done);
  const uint64_t percent = percent_of(stats.bytes_done, total);
  const double speed = static_cast<double>(stats.bytes_done) / seconds;
  const std::string figures =
      formatted("%3" PRIu64 "%%  %8s/s  %s left  %s", percent, readable_size(speed).c_str(),
                time_left(static_cast<double>(total - stats.bytes_done) / speed).c_str(),
                backend_used(stats));

  // The last column stays free, because writing there makes some terminals wrap.
  const size_t columns = terminal_columns() - 1;
  const size_t taken = label.size() + std::string_view("[] ").size() + figures.size();
  if (taken + kNarrowest > columns) {
    return (label + figures).substr(0, columns);
  }
  const size_t width = std::min(columns - taken, kWidest);
  const size_t filled = width * percent / 100;
  return label + '[' + std::string(filled, '#') + std::string(width - filled, '.') + "] " + figures;
}

}  // namespace gunrar::cli
