#include "engine/job/early_lanes.hpp"

#include "engine/job/job.hpp"

namespace gunrar {

EarlyLanes::EarlyLanes(Context& context, Job& job, JobLink& link, StreamQueue& streams,
                       const Workload& work, const Choice& choice)
    : context_(context),
      job_(job),
      candidate_(std::in_place, context.gpu_starter(), work, choice, job),
      lanes_(link, streams, context.decoders()) {
  lanes_.take_advice([this] { return advise(); });
}

void EarlyLanes::add_lanes(const std::shared_ptr<JobLink>& run) {
  if (run_.expired()) {
    run_ = run;
  }
  lanes_.add_lanes(run);
}

void EarlyLanes::report() noexcept {
  if (candidate_) {
    job_.note_fallback(candidate_->report());
  }
}

cpu::Lanes::Advice EarlyLanes::advise() {
  using Advice = cpu::Lanes::Advice;
  if (const auto& on_step = context_.config().on_step_before_gpu) {
    on_step(job_.counters.cpu_bytes);
  }
  if (context_.gpu().started()) {
    return Advice::kGiveWay;
  }
  report();
  return candidate_ && candidate_->should_pause() && wake_soon().ok() ? Advice::kPause
                                                                      : Advice::kGoOn;
}

// Paused lanes look again at short intervals, since the pause may end in several ways.
Status EarlyLanes::wake_soon() noexcept {
  constexpr uint64_t kIntervalNs = 2 * kMillisecond;
  if (has_wake_timer_.exchange(true)) {
    return {};
  }
  const auto wake_them = [this] {
    has_wake_timer_ = false;
    lanes_.wake();
  };
  Status set = guarded([&] {
    context_.scheduler().set_timer(now_ns() + kIntervalNs, [wake_them, run = run_] {
      if (const std::shared_ptr<JobLink> alive = run.lock()) {
        wake_them();
      }
    });
    return Status();
  });
  if (!set.ok()) {
    wake_them();  // another lane may have relied on this timer
  }
  return set;
}

}  // namespace gunrar
