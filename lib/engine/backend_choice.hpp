// The choice of backend under GUNRAR_BACKEND_AUTO: a cost model, and CUDA's start in the
// background. Dispatcher has the third part, the handover.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "cuda/backend.hpp"

namespace gunrar {

// The compressed streams of one job.
struct Workload {
  double packed_bytes = 0, unpacked_bytes = 0, members = 0;
  double own_keys = 0;  // members with Entry::has_own_key
  // In most codecs, replaying a stream takes one thread, however many decode it.
  double longest_replay_ns = 0;
  // Whether the GPU could take over half-way, for which it reads the streams again.
  bool can_be_handed_over = false;
  // Whether another context has started CUDA on the device, which leaves little to start.
  bool finds_cuda_started = false;
  // Of the jobs that are about to follow.
  double following_packed_bytes = 0;

  void add_stream(Codec codec, uint64_t packed, uint64_t unpacked, uint64_t member_count);
};

struct Machine {
  unsigned threads = 1;
  bool gpu_started = false;  // or is starting for an earlier job
  // Predicted time for the work that each backend holds already.
  double cpu_backlog_ns = 0, gpu_backlog_ns = 0;
  // What starting and stopping CUDA costs a process on the H100 host. It is the driver's time, and
  // cannot be known without paying it.
  double gpu_start_ns = 350e6;
};

struct Choice {
  bool gpu = false;
  bool awaits_gpu = false;  // it runs on the CPU, but only until the GPU has started
  bool starts_gpu = false;  // and it gains enough from that to repay the start
  uint64_t backlog_ns = 0;  // what the job adds to its backend's backlog
};

// Predicts when each backend would finish the job and those that follow it, and takes the earlier.
Choice choose_backend(const Workload& work, gunrar_destination destination, const Machine& machine);

// Makes that choice for a context, knowing what each backend has still to do. Thread-safe.
class BackendChooser {
 public:
  // With `prefers_gpu` the answer is always the GPU.
  BackendChooser(const Machine& machine, bool prefers_gpu)
      : machine_(machine), prefers_gpu_(prefers_gpu) {}

  // Chooses, starts the GPU if that pays, and adds the work to the chosen backend's backlog until
  // it is released. If the GPU would have been better but has failed lately, `fallback` says why.
  Choice reserve(const Workload& work, gunrar_destination destination, gpu::Backend& gpu,
                 Status& fallback);
  void release(const Choice& choice) noexcept;
  // Starts the GPU in the background, unless it has failed lately. The result is that failure.
  Status start_gpu(gpu::Backend& gpu) noexcept;
  void note_gpu_failure(const Status& cause) noexcept;
  // OK once it is time to try again.
  Status recent_gpu_failure();
  bool is_gpu_ready(const gpu::Backend& gpu) { return gpu.started() && recent_gpu_failure().ok(); }

 private:
  std::atomic<uint64_t>& backlog_of(const Choice& choice) {
    return choice.gpu ? gpu_backlog_ns_ : cpu_backlog_ns_;
  }

  const Machine machine_;
  const bool prefers_gpu_;
  std::atomic<uint64_t> cpu_backlog_ns_ = 0, gpu_backlog_ns_ = 0;
  std::atomic<uint64_t> gpu_retry_ns_ = 0;
  std::mutex mutex_;  // guards `gpu_failure_`
  Status gpu_failure_;
};

}  // namespace gunrar
