#include "engine/cpu_pace.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gunrar {
namespace {

void add(CpuPace::Amount& sum, const CpuPace::Amount& more, double sign = 1) {
  sum.bytes += sign * more.bytes;
  sum.members += sign * more.members;
  sum.fast_ns += sign * more.fast_ns;
}

}  // namespace

void CpuPace::advance_to(uint64_t time_ns) {
  time_ns = std::max(time_ns, latest_ns_);
  elapsed_ns_ += job_count_ != 0 ? time_ns - latest_ns_ : 0;
  latest_ns_ = time_ns;
}

void CpuPace::begin_job(const Amount& own, const Amount& following, uint64_t time_ns) {
  advance_to(time_ns);
  ++job_count_;
  add(undone_, own);
  following_ = following;
}

void CpuPace::end_job(const Amount& undone, uint64_t time_ns) {
  advance_to(time_ns);
  add(undone_, undone, -1);
  undone_ = --job_count_ == 0 ? Amount() : undone_;
}

bool CpuPace::report(const Progress& progress, uint64_t time_ns) {
  advance_to(time_ns);
  add(undone_, progress.amount, -1);
  add(done_.amount, progress.amount);
  done_.decoding_ns += progress.decoding_ns;
  done_.other_ns += progress.other_ns;
  if (elapsed_ns_ <= costs_.window_ns || done_.amount.bytes == 0) {
    return false;
  }
  const Progress done = std::exchange(done_, {});
  const auto elapsed_ns = static_cast<double>(std::exchange(elapsed_ns_, 0));
  // A run of tiny members is slow by its bytes, and says little about the larger ones to come. So
  // where many members have ended, the more hopeful of the two forecasts is taken.
  constexpr double kManyMembers = 32;
  double windows_left = (undone_.bytes + following_.bytes) / done.amount.bytes;
  if (done.amount.members >= kManyMembers) {
    windows_left =
        std::min(windows_left, (undone_.members + following_.members) / done.amount.members);
  }
  measured_ns_ += elapsed_ns;
  const double coldness = static_cast<double>(costs_.warm_up_ns) / measured_ns_;
  const double rest_ns = windows_left * elapsed_ns / (1 + coldness * coldness);
  const double spared_share =
      std::max(0.0, std::min(done.decoding_ns, elapsed_ns - done.other_ns)) / elapsed_ns;
  is_mostly_decoding_ = done.other_ns < elapsed_ns / 3;
  // A host that decodes slowly starts CUDA slowly too, but less so. Three H100 hosts took about
  // 350, 430 and 550 ms for it, and the slowest decoded at less than half the speed of the fastest.
  const double slowness =
      rest_ns * spared_share / std::max(undone_.fast_ns + following_.fast_ns, 1.0);
  const double cost_factor = std::sqrt(std::max(slowness, 1.0));
  const double start_ns = static_cast<double>(costs_.start_ns) * cost_factor;
  const double stop_ns = static_cast<double>(costs_.stop_ns) * cost_factor;
  // The CPU goes on while CUDA starts, so only what is left by then can be spared.
  const double gain_ns = (rest_ns - start_ns) * spared_share;
  // Any one window may be slowed by chance. So it takes two in a row, unless the case is plain.
  constexpr double kPlainMargin = 10;
  const bool pays = gain_ns >= stop_ns;
  return std::exchange(paid_before_, pays) ? pays : gain_ns >= kPlainMargin * stop_ns;
}

}  // namespace gunrar
