#include "engine/gpu_starter.hpp"

#include <algorithm>
#include <utility>

#include "engine/job/job.hpp"

namespace gunrar {
namespace {

// A header may claim any size, and sums of such claims would swallow the real ones.
constexpr double kMostClaimedBytes = 1e13;
constexpr double kMostClaimedNs = 1e13;

// The fastest cores that have been measured take this share of the predicted time.
constexpr double kFastShare = 0.8;

// Measuring the CPU's pace puts the start off by some tens of milliseconds. That is spared where
// the prediction leaves no doubt, because it holds even for those cores.
bool repays_on_fast_cores(double gpu_gain_ns, const CpuPace::Costs& costs) {
  return gpu_gain_ns * kFastShare >
         static_cast<double>(saturating_add(costs.start_ns, costs.stop_ns));
}

}  // namespace

GpuStarter::Candidate::Candidate(GpuStarter& starter, const Workload& work, const Choice& choice,
                                 const Job& job)
    : starter_(starter),
      job_(job),
      work_(work),
      is_sure_to_repay_(repays_on_fast_cores(choice.gpu_gain_ns, starter.costs_)),
      undone_{std::min(work.unpacked_bytes, kMostClaimedBytes), work.members} {
  const double followers = work.following_packed_bytes / std::max(work.packed_bytes, 1.0);
  undone_.fast_ns = kFastShare * std::min(choice.cpu_ns, kMostClaimedNs) / (1 + followers);
  const CpuPace::Amount following{followers * undone_.bytes, followers * undone_.members,
                                  followers * undone_.fast_ns};
  const std::lock_guard lock(starter_.mutex_);
  starter_.pace_.begin_job(undone_, following, now_ns());
}

GpuStarter::Candidate::~Candidate() {
  const std::lock_guard lock(starter_.mutex_);
  starter_.pace_.end_job(undone_, now_ns());
}

Status GpuStarter::Candidate::report() noexcept {
  std::unique_lock lock(starter_.mutex_);
  const JobCounters& counters = job_.counters;
  const Sums now{counters.replayed_bytes, job_.results.turn(),
                 counters.decode_ns + counters.filter_ns, counters.resolve_ns,
                 counters.read_ns + counters.checksum_ns + counters.deliver_ns};
  const Sums before = std::exchange(reported_, now);
  const auto gain = [&](uint64_t Sums::*sum) {
    return static_cast<double>(now.*sum - before.*sum);
  };
  // Any thread decodes, but a stream is replayed by one, and a member is written by one.
  const auto threads_for = [&](double items) {
    return std::clamp(items * starter_.pace_.job_count(), 1.0, starter_.threads_);
  };
  const double bytes = std::min(gain(&Sums::bytes), undone_.bytes);
  const CpuPace::Progress progress{
      .amount = {bytes, std::min(gain(&Sums::members), undone_.members),
                 undone_.fast_ns * bytes / std::max(undone_.bytes, 1.0)},
      .decoding_ns = std::max((gain(&Sums::decode_ns) + gain(&Sums::replay_ns)) / starter_.threads_,
                              gain(&Sums::replay_ns) / threads_for(work_.streams)),
      .other_ns = gain(&Sums::other_ns) / threads_for(work_.members)};
  undone_.bytes -= progress.amount.bytes;
  undone_.members -= progress.amount.members;
  undone_.fast_ns -= progress.amount.fast_ns;
  if (!starter_.pace_.report(progress, now_ns()) && !is_sure_to_repay_) {
    return {};
  }
  if (!starter_.pause_end_ns_ && (is_sure_to_repay_ || starter_.pace_.is_mostly_decoding())) {
    starter_.pause_end_ns_ = saturating_add(now_ns(), starter_.costs_.longest_pause_ns);
  }
  lock.unlock();
  // CUDA starts a third more slowly beside workers that take every core.
  return starter_.start(static_cast<unsigned>(starter_.threads_ / 2));
}

bool GpuStarter::Candidate::should_pause() {
  const std::lock_guard lock(starter_.mutex_);
  return undone_.bytes >= starter_.costs_.least_paused_bytes &&
         now_ns() < starter_.pause_end_ns_.value_or(0) &&
         starter_.chooser_.recent_gpu_failure().ok();
}

Status GpuStarter::start(unsigned spared_threads) noexcept {
  GUNRAR_TRY(chooser_.recent_gpu_failure());
  return guarded([&] {
    gpu_.start_soon(spared_threads, [&chooser = chooser_](const Status& cause) {
      chooser.note_gpu_failure(cause);
    });
    return Status();
  });
}

}  // namespace gunrar
