// Turns a job's selection into slots and streams, within its limits.
#pragma once

#include "cuda/backend.hpp"
#include "engine/job/references.hpp"
#include "engine/plan/selection.hpp"
#include "engine/plan/stream_plan.hpp"

namespace gunrar {

// It plans a batch of entries at a time, and the backends decode the streams so far meanwhile. Most
// jobs are one batch.
class Planner {
 public:
  struct Setting {
    JobLink& job;
    Results& results;
    StreamPlan& plan;
    Limits& limits;
    References& references;
    // Told of each compressed member of sequential input, just before it is planned.
    std::function<void(size_t entry_index)> on_arriving;
  };

  // `forced_gpu` is set if compressed members must decode on that GPU, or fail.
  Planner(Setting setting, const gpu::Config* forced_gpu)
      : setting_(std::move(setting)), forced_gpu_(forced_gpu) {}

  static constexpr size_t kOneBatch = SIZE_MAX;

  // Plans and publishes up to `most_entries` candidates. It may block on the caller's callbacks.
  // kWait means that it wants the next volume, and will ask for it once `is_drained`: when all that
  // has been planned is decoded and reported. The caller may then take the earlier volumes away.
  Step plan_batch(Selection& selection, size_t most_entries, bool is_drained);
  // Whether several batches would be decoded on `gpu` just as one would.
  [[nodiscard]] bool may_plan_in_batches(const gpu::Config& gpu) const;
  // Plans nothing more.
  void close();
  // Why the plan ends before the archive does, if reading its headers has failed.
  [[nodiscard]] const Status& failed_read() const { return failed_read_; }

 private:
  bool take_solid_run_before(size_t end);
  void add_slot(const Selected& selected);
  Status admit(Slot& slot, const Entry& entry, const char* renamed);
  [[nodiscard]] Status check_stream(const Entry& entry) const;

  const Setting setting_;
  const gpu::Config* const forced_gpu_;
  bool is_sequential_ = false, takes_paths_ = false;  // of the archive, and of the destination
  Status failed_read_;
  bool may_streams_grow_ = false;  // after they are published
};

}  // namespace gunrar
