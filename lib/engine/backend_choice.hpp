// Predicts whether a job finishes sooner on the CPU or on the GPU. docs/performance.md has the
// measurements behind the constants.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>

#include "cpu/stream_decoder.hpp"
#include "gunrar/gunrar.h"

namespace gunrar {

// The compressed streams of one job.
struct Workload {
  double packed_bytes = 0;
  double unpacked_bytes = 0;
  double members = 0, streams = 0;
  // Replaying a stream takes one thread, however many decode it.
  double longest_replay_ns = 0;
  // Whether the host has to search the packed bytes for blocks, as in RAR 2.9.
  bool has_unmarked_blocks = false;
  // Whether the GPU could take over half-way, for which it reads the streams again.
  bool can_be_handed_over = false;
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
  bool awaits_gpu = false;  // on the CPU, but only because the GPU has not started
  uint64_t backlog_ns = 0;  // what the job adds to its backend's backlog
  double cpu_ns = 0;        // for the job and those that follow it, without the backlog
  // How much sooner a started GPU would finish the job and those that follow it. It is 0 for files
  // and for the caller's code, which may take the output too slowly for anything to be gained.
  double gpu_gain_ns = 0;
};

Choice choose_backend(const Workload& work, gunrar_destination destination, const Machine& machine);

// Makes that choice for a context, knowing what each backend has still to do. Thread-safe.
class BackendChooser {
 public:
  // With `prefers_gpu` the answer is always the GPU.
  BackendChooser(const Machine& machine, bool prefers_gpu, std::function<bool()> is_gpu_started)
      : machine_(machine), prefers_gpu_(prefers_gpu), is_gpu_started_(std::move(is_gpu_started)) {}

  // Chooses, and adds the work to that backend's backlog until it is released. If the GPU would
  // have been better but has failed lately, `fallback` gets the reason.
  Choice reserve(const Workload& work, gunrar_destination destination, Status& fallback);
  void release(const Choice& choice) noexcept;
  void note_gpu_failure(const Status& cause) noexcept;
  // OK once it is time to try again.
  Status recent_gpu_failure();

 private:
  std::atomic<uint64_t>& backlog_of(const Choice& choice) {
    return choice.gpu ? gpu_backlog_ns_ : cpu_backlog_ns_;
  }

  const Machine machine_;
  const bool prefers_gpu_;
  const std::function<bool()> is_gpu_started_;
  // Choosing takes no lock, for which the submitting thread would have to fight the finishing ones.
  std::atomic<uint64_t> cpu_backlog_ns_ = 0, gpu_backlog_ns_ = 0;
  std::atomic<uint64_t> gpu_retry_ns_ = 0;
  std::mutex mutex_;
  Status gpu_failure_;
};

}  // namespace gunrar
