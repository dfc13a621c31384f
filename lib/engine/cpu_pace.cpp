#include "engine/cpu_pace.hpp"

#include <algorithm>
#include <utility>

namespace gunrar {

void CpuPace::advance_to(uint64_t time_ns) {
  time_ns = std::max(time_ns, latest_ns_);
  elapsed_ns_ += job_count_ != 0 ? time_ns - latest_ns_ : 0;
  latest_ns_ = time_ns;
}

void CpuPace::begin_job(double bytes, double following_bytes, uint64_t time_ns) {
  advance_to(time_ns);
  ++job_count_;
  undone_bytes_ += bytes;
  following_bytes_ = following_bytes;
}

void CpuPace::end_job(double undone_bytes, uint64_t time_ns) {
  advance_to(time_ns);
  undone_bytes_ = --job_count_ == 0 ? 0 : undone_bytes_ - undone_bytes;
}

bool CpuPace::report(const Progress& progress, uint64_t time_ns) {
  advance_to(time_ns);
  undone_bytes_ -= progress.bytes;
  done_.bytes += progress.bytes;
  done_.decoding_ns += progress.decoding_ns;
  done_.other_ns += progress.other_ns;
  if (elapsed_ns_ <= costs_.window_ns || done_.bytes == 0) {
    return false;
  }
  const Progress done = std::exchange(done_, {});
  const auto elapsed_ns = static_cast<double>(std::exchange(elapsed_ns_, 0));
  const double rest_ns = (undone_bytes_ + following_bytes_) / done.bytes * elapsed_ns;
  const double spared_share =
      std::max(0.0, std::min(done.decoding_ns, elapsed_ns - done.other_ns)) / elapsed_ns;
  // The CPU goes on while CUDA starts, so only what is left by then can be spared.
  const double gain_ns = (rest_ns - static_cast<double>(costs_.start_ns)) * spared_share;
  const auto stop_ns = static_cast<double>(costs_.stop_ns);
  // A first window is slowed by threads starting and pages faulting in. So it takes two in a row,
  // unless the case is plain.
  constexpr double kPlainMargin = 20;
  const bool pays = gain_ns >= stop_ns;
  return std::exchange(paid_before_, pays) ? pays : gain_ns >= kPlainMargin * stop_ns;
}

}  // namespace gunrar
