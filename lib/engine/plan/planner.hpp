// Turns a job's selection into slots and streams, within its limits.
#pragma once

#include "cuda/backend.hpp"
#include "engine/job/references.hpp"
#include "engine/plan/selection.hpp"

namespace gunrar {

// An archive that has been read to its end is planned at once. Otherwise the planner goes on a
// batch at a time as headers arrive, while the streams so far are decoded.
class Planner {
 public:
  struct Parts {
    JobLink& job;
    Results& results;
    StreamPlan& plan;
    Limits& limits;
    References& references;
  };

  // `forced_gpu` is set if compressed members must decode on that GPU, or fail.
  Planner(const Parts& parts, const gpu::Config* forced_gpu)
      : parts_(parts), forced_gpu_(forced_gpu) {}

  // For an archive that has been read to its end. plan_some() publishes what it has planned, and
  // plan_all() takes the rest.
  void plan_some(std::span<const Selected> selected);
  void plan_all(std::span<const Selected> selected);
  // Whether streams that are published early will be decoded just as they would be otherwise.
  [[nodiscard]] bool may_plan_in_batches(const gpu::Config& gpu) const;

  // Plans and publishes one batch. It may block on the caller's callbacks. kWait means that it
  // wants the next volume, and will ask for it once `is_drained`: when all that has been planned is
  // decoded and reported. The caller may then take the earlier volumes away.
  Step plan_more(Selection& selection, bool is_drained);
  // Plans nothing more.
  void close();

 private:
  bool take_solid_run_before(size_t end);
  void add_slot(const Selected& selected);
  Status admit(Slot& slot, const Entry& entry, std::string_view path);
  [[nodiscard]] Status check_stream(const Entry& entry) const;

  const Parts parts_;
  const gpu::Config* const forced_gpu_;
  bool is_incremental_ = false;
};

}  // namespace gunrar
