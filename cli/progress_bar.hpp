// The progress bar on a terminal.
#pragma once

#include <chrono>
#include <string>

#include "options.hpp"

namespace gunrar::cli {

// The progress of one archive's job.
class ProgressBar {
 public:
  static bool is_wanted(const Options& options);

  // Empty while the job is too young for a bar to be worth showing. `label` goes in front.
  std::string render(const JobStats& stats, const std::string& label);

 private:
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
};

}  // namespace gunrar::cli
