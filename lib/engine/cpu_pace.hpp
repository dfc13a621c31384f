// Decides when starting CUDA pays, from how fast the CPU is really getting on.
#pragma once

#include <cstdint>

#include "base/clock.hpp"

namespace gunrar {

// While the GPU has not started, the jobs that would suit it run on the CPU and report here. Their
// pace over a short window tells how long the CPU would take for the rest, and their stage times
// tell how much of that the GPU could spare.
//
// Arithmetic only, and not thread-safe.
class CpuPace {
 public:
  struct Costs {
    // What a process pays CUDA on a host with fast cores. They are the driver's, and cannot be
    // known without paying them.
    uint64_t start_ns = 250 * kMillisecond;
    uint64_t stop_ns = 100 * kMillisecond;
    uint64_t window_ns = 10 * kMillisecond;
    // While threads start and the streams' pages fault in, the CPU is slower than it will be. After
    // this long it has half of its speed.
    uint64_t warm_up_ns = 18 * kMillisecond;
    // Which jobs pause while CUDA starts, and for how long at most. Without the driver's
    // persistence mode, a start can take seconds.
    double least_paused_bytes = 128e6;
    uint64_t longest_pause_ns = 500 * kMillisecond;
  };

  struct Amount {
    double bytes = 0, members = 0;
    double fast_ns = 0;  // the time that is predicted for it on fast cores
  };

  // What a job has done since its last report. The times are elapsed ones.
  struct Progress {
    Amount amount;
    double decoding_ns = 0;  // what the GPU would take over
    double other_ns = 0;     // reading, hashing and writing, which it would not
  };

  explicit CpuPace(const Costs& costs) : costs_(costs) {}

  // `following` is the work of the jobs that are said to come after this one.
  void begin_job(const Amount& own, const Amount& following, uint64_t time_ns);
  // Returns whether the GPU should be started.
  bool report(const Progress& progress, uint64_t time_ns);
  // Whether the latest window went mostly to work that the GPU would do in no time. If so, what the
  // CPU gets done while CUDA starts is worth less than an earlier start.
  [[nodiscard]] bool is_mostly_decoding() const { return is_mostly_decoding_; }
  void end_job(const Amount& undone, uint64_t time_ns);
  [[nodiscard]] unsigned job_count() const { return job_count_; }

 private:
  void advance_to(uint64_t time_ns);

  const Costs costs_;
  unsigned job_count_ = 0;
  Amount undone_, following_;
  // The current window. It lasts only while there are jobs.
  Progress done_;
  uint64_t elapsed_ns_ = 0, latest_ns_ = 0;
  double measured_ns_ = 0;    // the length of all windows so far
  bool paid_before_ = false;  // the verdict of the window before
  bool is_mostly_decoding_ = false;
};

}  // namespace gunrar
