// The long-lived owner of threads, backends and the queue of jobs.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "base/descriptor.hpp"
#include "cpu/stream_decoder.hpp"
#include "cuda/backend.hpp"
#include "engine/backend_choice.hpp"

namespace gunrar {

class Job;

struct ContextConfig {
  gunrar_backend backend = GUNRAR_BACKEND_AUTO;
  unsigned threads = std::min(Cores::of_this_process().usable_count(),
                              DescriptorPlan::for_this_process().most_workers);
  size_t max_jobs = 4096;
  cpu::Tuning cpu;
  gpu::Config gpu;
  // Under auto, takes the GPU whatever the size of the job, so that tests can reach the fallback.
  bool prefer_gpu = false;

  static Result<ContextConfig> from(const gunrar_context_options& options);
};

class Context {
 public:
  static Result<std::unique_ptr<Context>> create(const ContextConfig& config);
  // Cancels the unfinished jobs and waits for them.
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  // The contract of gunrar_submit. If `handle` is set, it receives one before any callback runs.
  Status submit(std::shared_ptr<Archive> archive, const gunrar_job_options& options,
                gunrar_job** handle);

  // For jobs.
  [[nodiscard]] const ContextConfig& config() const { return config_; }
  ThreadPool& pool() { return pool_; }
  cpu::DecoderShelf& decoders() { return decoders_; }
  gpu::Backend& gpu() { return *gpu_; }
  // Picks a backend under auto, and books the job's work on it. If the GPU would have been better
  // but failed a moment ago, `fallback` gets the reason.
  Choice book(const Workload& work, gunrar_destination destination, Status& fallback);
  void note_gpu_failure(const Status& cause);
  // Frees the job's place in the queue and its booking, and returns the reference that kept it
  // alive.
  std::shared_ptr<Job> retire(Job& job);

 private:
  explicit Context(const ContextConfig& config);
  Status enqueue(const std::shared_ptr<Job>& job, bool may_block);

  const ContextConfig config_;
  // Booking takes no lock, for which the submitting thread would have to fight the finishing ones.
  std::atomic<uint64_t> cpu_backlog_ns_ = 0, gpu_backlog_ns_ = 0;
  std::atomic<uint64_t> gpu_retry_ns_ = 0;
  std::mutex mutex_;
  std::condition_variable job_retired_;
  std::unordered_map<const Job*, std::shared_ptr<Job>> jobs_;
  Status gpu_failure_;
  bool closing_ = false;
  // Each of these is used by the threads of the next.
  cpu::DecoderShelf decoders_;
  ThreadPool pool_;
  std::unique_ptr<gpu::Backend> gpu_;
};

}  // namespace gunrar
