// The work of one job, from its planning to on_done.
//
//   Selection -> Planner -> StreamPlan -> Dispatcher -> backends -> Results -> Reporter
//
// The backends have actors and threads of their own. All the rest runs on the submitting thread
// until launch() returns, and then in this actor's steps, one at a time.
#pragma once

#include <optional>

#include "engine/job/dispatcher.hpp"
#include "engine/job/reporter.hpp"
#include "engine/job/timeout.hpp"
#include "engine/plan/planner.hpp"

namespace gunrar {

class JobRun final : public JobLink, public Actor, public std::enable_shared_from_this<JobRun> {
 public:
  JobRun(Context& context, std::shared_ptr<Job> job, const gunrar_job_options& options,
         std::shared_ptr<WorkQueue> queue);
  ~JobRun() override;

  // These two run on the submitting thread. prepare() reads everything that the options point to,
  // and makes the destination. After a failure there is no job, and nothing else may be called.
  Status prepare(uint64_t counted_entries);
  // Plans what can be planned without waiting, and hands it to the backends. From here on every
  // failure is a result, and the job ends by retiring from its context. No callback but on_select
  // runs on this thread, which may hold the locks that the others take.
  void launch() noexcept;

  [[nodiscard]] Status interruption() const override { return job_->interruption(); }
  void interrupt(const Status& cause) noexcept override { job_->interrupt(cause); }
  Status charge_unannounced(uint64_t bytes) override;
  Status charge_expansion(uint64_t bytes) override;
  void member_finished(Member& member, Status outcome) noexcept override;
  void backend_finished() noexcept override { wake_for_backend(); }

 private:
  // An exception, as when memory or a thread is refused, interrupts the job.
  template <class Work>
  bool attempt(Work work) noexcept {
    return interrupt_if_failed(guarded(work));
  }
  [[nodiscard]] bool is_slow_to_plan() const;
  [[nodiscard]] bool gains_from_early_start();
  Step plan_batch() noexcept;
  void dispatch();
  Status make_destination(uint64_t counted_entries);
  [[nodiscard]] unsigned weigh() const;
  [[nodiscard]] bool has_only_brief_steps() const;
  void wake_for_backend() noexcept;
  bool is_device_ready();
  void poll_device_later();
  Step step() noexcept override;
  void wind_down(const Status& cause) noexcept;
  void finish() noexcept;

  Context& context_;
  const std::shared_ptr<Job> job_;
  const gunrar_job_options options_;
  const std::shared_ptr<WorkQueue> queue_;
  // Whether the archive's headers are read while the job runs, and not by prepare().
  const bool reads_headers_;
  std::shared_ptr<Timeout> timeout_;

  Selection selection_;
  [[maybe_unused]] CacheLineGap gap_;  // the backends read `limits_` while planning goes on
  Limits limits_;
  StreamPlan plan_{*this};
  Fetcher fetcher_;
  References references_;
  Planner planner_;
  Dispatcher dispatcher_;
  std::unique_ptr<DeviceMemory> device_memory_;
  std::optional<Reporter> reporter_;

  size_t batch_entries_ = Planner::kOneBatch;
  bool are_steps_brief_ = false;  // fixed before a backend has the job
  bool is_dispatched_ = false, is_wound_down_ = false;
  bool was_cut_short_ = false;  // interrupted before all was planned
  uint64_t device_poll_ns_ = 0;
  std::atomic<bool> has_reader_made_room_ = false;
  std::atomic<size_t> finished_member_count_ = 0;  // counted only if `reads_headers_`
};

}  // namespace gunrar
