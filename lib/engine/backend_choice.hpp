// Predicts whether a job finishes sooner on the CPU or on the GPU. docs/performance.md has the
// measurements behind the constants.
#pragma once

#include <cstdint>

#include "cpu/rar5_decoder.hpp"
#include "gunrar/gunrar.h"

namespace gunrar {

// The RAR5 streams of one job.
struct Workload {
  double packed_bytes = 0;
  double unpacked_bytes = 0;
  double members = 0;
  // Replaying a stream takes one thread, however many decode it.
  double longest_replay_ns = 0;
  // Of the jobs that are about to follow.
  double following_packed_bytes = 0;

  void add_stream(uint64_t packed, uint64_t unpacked, uint64_t member_count);
};

struct Machine {
  unsigned threads = 1;
  bool gpu_started = false;  // or is starting for an earlier job
  // Predicted time for the work that each backend holds already.
  double cpu_backlog_ns = 0;
  double gpu_backlog_ns = 0;
  size_t chunk_bytes = cpu::Tuning().chunk_bytes;
};

struct Choice {
  bool gpu = false;
  uint64_t backlog_ns = 0;  // what the job adds to its backend's backlog
};

Choice choose_backend(const Workload& work, gunrar_destination destination, const Machine& machine);

}  // namespace gunrar
