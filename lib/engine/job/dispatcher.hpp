// Gives a job's streams to the backends. It moves them to the GPU when that has started, and to the
// CPU if it fails.
#pragma once

#include <optional>

#include "cpu/lanes.hpp"
#include "engine/kept_input.hpp"
#include "engine/plan/stream_plan.hpp"

namespace gunrar {

// StreamPlan::cpu_only always goes to the CPU. All the other streams go to one backend, which keeps
// them in order, but for single ones that the GPU finds it cannot decode. One thread at a time.
class Dispatcher {
 public:
  Dispatcher(Context& context, Job& job, JobLink& link, const gunrar_job_options& options,
             StreamPlan& plan);

  // Picks the backend, if there are compressed streams and it has not been picked.
  void choose_backend();
  // Call it for each compressed member of sequential input, before the plan takes that.
  void expect_arriving(size_t entry_index);
  // Has the backends look at what the plan has published. `run` keeps this object alive.
  void dispatch(const std::shared_ptr<JobLink>& run);
  // Something that a backend may be waiting for has changed.
  void wake() noexcept;
  void wake_lanes() noexcept;
  // Acts on an interruption, and on the end of the GPU's work.
  void update(const std::shared_ptr<JobLink>& run);
  // Whether no backend is working on the job, or will.
  [[nodiscard]] bool is_idle() const;
  // Takes the job's work off the backends' backlogs.
  void release_backend() noexcept;
  // Once the job is over.
  void release_input() noexcept { kept_input_.reset(); }

 private:
  [[nodiscard]] bool awaits_gpu() const { return choice_ && choice_->awaits_gpu; }
  void await_gpu(std::function<bool()> is_due);
  bool has_gpu_started();
  bool is_kept_member_under_way();
  void add_lanes(std::unique_ptr<cpu::Lanes>& lanes, StreamQueue& streams,
                 const std::shared_ptr<JobLink>& run, unsigned threads_per_lane = 1);
  void hand_over(const std::shared_ptr<JobLink>& run);
  void rewind_streams();
  void start_gpu_for_decrypting();
  void start_gpu(const std::shared_ptr<JobLink>& run, size_t first_stream = 0);
  void take_streams_from_gpu(const std::shared_ptr<JobLink>& run);
  void leave_gpu(const std::shared_ptr<JobLink>& run);

  Context& context_;
  Job& job_;
  JobLink& link_;
  const gunrar_job_options& options_;
  StreamPlan& plan_;

  std::optional<Choice> choice_;
  bool is_on_gpu_ = false;
  size_t end_of_given_ = 0;  // after the latest stream that the GPU has given up by itself
  // Most jobs need only one of these, so each is made on first use. `early_lanes_` decode the
  // compressed streams while the job awaits the GPU, and end at the handover.
  std::unique_ptr<cpu::Lanes> cpu_only_lanes_, compressed_lanes_, early_lanes_;
  // For sequential input: the latest member that may go to the GPU, and at how many
  // JobCounters::cpu_bytes it does. That is kNever if the latest member may not.
  static constexpr uint64_t kNever = UINT64_MAX;
  std::unique_ptr<KeptInput> kept_input_;
  std::atomic<uint64_t> handover_bytes_ = kNever;
  std::atomic<bool> is_handover_due_ = false;
  std::unique_ptr<InputStager> stager_;
  std::shared_ptr<gpu::Feed> feed_;
  // Kept so that it is freed with the JobRun. JobRun::launch() says why that matters.
  std::shared_ptr<gpu::Feed> ended_feed_;
};

}  // namespace gunrar
