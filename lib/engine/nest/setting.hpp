// What one call that opens archives works with.
#pragma once

#include <memory>

#include "engine/context.hpp"
#include "engine/nest/budget.hpp"
#include "engine/nest/spool_file.hpp"

namespace gunrar::nest {

inline bool allows_incomplete(const gunrar_open_options& options) {
  return (options.flags & (GUNRAR_OPEN_ALLOW_INCOMPLETE | GUNRAR_OPEN_KEEP_BROKEN)) != 0;
}

inline constexpr uint64_t kProgressMs = 5;

// Only the calling thread uses it.
class Setting {
 public:
  // `context` may be null.
  Setting(const gunrar_open_options& given, std::shared_ptr<Context> context)
      : options(given), has_callers_context(context != nullptr), context_(std::move(context)) {}

  // Without the caller's, one is made at the first call.
  Result<std::shared_ptr<Context>> context();
  [[nodiscard]] Scheduler* callers_scheduler() const {
    return has_callers_context ? &context_->of_this_process().scheduler() : nullptr;
  }
  [[nodiscard]] bool is_gpu_forced() const {
    return context_ && context_->config().backend == GUNRAR_BACKEND_GPU;
  }
  // With the caller's limits on decoding a member.
  [[nodiscard]] gunrar_job_options job_options() const;
  // Why the opening is to end: its time has run out, or `on_progress` says so. `job_bytes` is what
  // the running job has decoded, which count_job() adds to the total when it has ended.
  Status interruption(uint64_t job_bytes = 0);
  void count_job(uint64_t bytes) { decoded_bytes_ += bytes; }
  // One for all the archives that this call opens.
  std::shared_ptr<SpoolFile> spool_file();
  // The caller's options as far as they apply to an inner archive, with what is left of the limits.
  [[nodiscard]] gunrar_open_options inner_options(const Budget& budget) const;

  const gunrar_open_options& options;
  const Deadline deadline{options.timeout_ms};
  const bool has_callers_context;

 private:
  const uint64_t start_ns_ = now_ns();
  uint64_t reported_ns_ = start_ns_, decoded_bytes_ = 0;
  bool is_cancelled_ = false;
  std::shared_ptr<Context> context_;
  std::shared_ptr<SpoolFile> spool_file_;
};

}  // namespace gunrar::nest
