// The long-lived owner of threads, memory, backends and the queue of jobs.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "cpu/decoder_pool.hpp"
#include "cuda/backend.hpp"
#include "engine/backend_choice.hpp"
#include "os/descriptor.hpp"
#include "os/fork.hpp"

namespace gunrar {

class CursorPool;
class Job;

struct ContextConfig {
  gunrar_backend backend = GUNRAR_BACKEND_AUTO;
  unsigned most_directory_jobs = DescriptorPlan::for_this_process().most_directory_jobs;
  unsigned threads = 0;  // 0 for the cores that the process may use
  size_t max_jobs = 4096;
  std::optional<uint64_t> max_memory;
  // The most that one job queues for on_data. Fewer threads or a small budget make it less.
  uint64_t output_queue_bytes = 64 * kMiB;
  // Idle decoders are freed after this long. So are those of readers and paused jobs, if another
  // stream is waiting for their memory.
  uint64_t idle_ns = kSecond;
  // As for MemoryBudget::review().
  uint64_t stall_ns = 10 * kSecond;
  // A job with more members than this can start decoding when it has planned so many.
  size_t planned_batch = 2048;
  cpu::Tuning cpu;
  gpu::Config gpu;
  double gpu_start_ns = Machine().gpu_start_ns;
  // Whether the choice of backend takes into account that another context has started CUDA.
  bool sees_other_contexts = true;
  // Under auto, takes the GPU whatever the size of the job, so that tests can reach the fallback.
  bool prefer_gpu = false;
  // Is told the output so far after each step of a job that awaits the GPU, so that tests can
  // choose the moment of the handover.
  std::function<void(uint64_t)> on_step_before_gpu;

  static Result<ContextConfig> from(const gunrar_context_options& options);
};

class Context {
 public:
  // Cancels the unfinished jobs and waits for them. What was inherited through fork is left alone:
  // its threads are gone, and may have left its locks held.
  struct Destroy {
    void operator()(Context* context) const noexcept;
  };
  using Pointer = std::unique_ptr<Context, Destroy>;

  static Result<Pointer> create(const ContextConfig& config);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  // The contract of gunrar_submit. If `handle` is set, it receives one before any callback runs.
  // `counted_entries` is how many entries the caller has been told of. A job that decodes ahead of
  // a reader has `for_reader` in place of the queue for on_data, and never starts the GPU.
  Status submit(std::shared_ptr<Archive> archive, const gunrar_job_options& options,
                uint64_t counted_entries, gunrar_job** handle,
                std::unique_ptr<Destination> for_reader = nullptr);
  // Cancels the unfinished jobs and waits for them. Readers can go on.
  void close() noexcept;
  // Gives up a share of a context from any thread. One of the context's own threads must not free
  // it, and could be the last to hold an archive that has such a share. `has_handle` says whether
  // there is a gunrar_context, which calls close() before it gives up its own share.
  static void release_share(std::shared_ptr<Context> share, bool has_handle) noexcept;
  // In a forked child, the context that does the work there. Otherwise this one.
  Context& of_this_process();
  gunrar_context_stats stats();

  // How many calls of submit() are under way.
  [[nodiscard]] size_t submitter_count() const { return submitters_ & ~kClosing; }

  // For jobs and readers.
  [[nodiscard]] const ContextConfig& config() const { return config_; }
  Scheduler& scheduler() { return scheduler_; }
  MemoryBudget& budget() { return budget_; }
  cpu::DecoderPool& decoders() { return decoders_; }
  CursorPool& cursors() { return *cursors_; }
  JobCounters& reader_counters() { return reader_counters_; }
  gpu::Backend& gpu() { return *gpu_; }
  BackendChooser& chooser() { return chooser_; }
  // How many jobs are on the GPU that can wait for nothing but their turns there.
  std::atomic<size_t>& gpu_sharers() { return gpu_sharers_; }
  // Frees the job's place in the queue.
  void retire(Job& job) noexcept { remove(job, true); }
  void free_idle_memory_later() noexcept;

 private:
  class Submitter;
  static constexpr size_t kClosing = ~(SIZE_MAX >> 1);

  explicit Context(const ContextConfig& config);
  ~Context();

  [[nodiscard]] bool is_inherited() const { return generation_ != fork_generation(); }
  [[nodiscard]] bool is_closing() const { return (submitters_ & kClosing) != 0; }
  Context& successor();
  Status enqueue(Job& job, bool may_block);
  void remove(Job& job, bool has_run) noexcept;
  void reclaim_memory() noexcept;
  void review_memory_later() noexcept;

  const ContextConfig config_;
  const uint32_t generation_ = fork_generation();
  std::atomic<Context*> successor_ = nullptr;  // does the work in a forked child

  std::mutex mutex_;
  std::condition_variable room_changed_;
  // The unfinished ones, which their runs or their submitters keep alive.
  std::vector<Job*> jobs_;
  // The count of submitters, and kClosing, which is set under the mutex.
  std::atomic<size_t> submitters_ = 0;
  std::atomic<bool> has_idle_timer_ = false, has_review_timer_ = false;
  std::atomic<size_t> gpu_sharers_ = 0;
  gunrar_context_stats retired_{};  // the sums over the finished jobs
  JobCounters reader_counters_{};

  // Each of these is used by the threads of the later ones.
  MemoryBudget budget_;
  cpu::DecoderPool decoders_;
  const std::shared_ptr<CursorPool> cursors_;
  BackendChooser chooser_;
  Scheduler scheduler_;
  std::unique_ptr<gpu::Backend> gpu_;
};

}  // namespace gunrar
