#include "engine/gpu_starter.hpp"

#include <algorithm>
#include <utility>

namespace gunrar {
namespace {

// A header may claim any size, and sums of such claims would swallow the real ones.
constexpr double kMostClaimedBytes = 1e13;

}  // namespace

GpuStarter::Candidate::Candidate(GpuStarter& starter, const Workload& work,
                                 const JobCounters& counters)
    : starter_(starter),
      counters_(counters),
      work_(work),
      undone_bytes_(std::min(work.unpacked_bytes, kMostClaimedBytes)) {
  const double following_bytes =
      work.following_packed_bytes * work.unpacked_bytes / std::max(work.packed_bytes, 1.0);
  const std::lock_guard lock(starter_.mutex_);
  starter_.pace_.begin_job(undone_bytes_, following_bytes, now_ns());
}

GpuStarter::Candidate::~Candidate() {
  const std::lock_guard lock(starter_.mutex_);
  starter_.pace_.end_job(undone_bytes_, now_ns());
}

Status GpuStarter::Candidate::report() noexcept {
  std::unique_lock lock(starter_.mutex_);
  const Sums now{counters_.cpu_bytes, counters_.decode_ns + counters_.filter_ns,
                 counters_.resolve_ns,
                 counters_.read_ns + counters_.checksum_ns + counters_.deliver_ns};
  const Sums before = std::exchange(reported_, now);
  const auto gain = [&](uint64_t Sums::*sum) {
    return static_cast<double>(now.*sum - before.*sum);
  };
  // Any thread decodes, but a stream is replayed by one, and a member is written by one.
  const auto threads_for = [&](double items) {
    return std::clamp(items * starter_.pace_.job_count(), 1.0, starter_.threads_);
  };
  const CpuPace::Progress progress{
      .bytes = std::min(gain(&Sums::bytes), undone_bytes_),
      .decoding_ns = std::max((gain(&Sums::decode_ns) + gain(&Sums::replay_ns)) / starter_.threads_,
                              gain(&Sums::replay_ns) / threads_for(work_.streams)),
      .other_ns = gain(&Sums::other_ns) / threads_for(work_.members)};
  undone_bytes_ -= progress.bytes;
  if (!starter_.pace_.report(progress, now_ns())) {
    return {};
  }
  lock.unlock();
  GUNRAR_TRY(starter_.chooser_.recent_gpu_failure());
  return guarded([&] {
    starter_.gpu_.start_soon(
        [&chooser = starter_.chooser_](const Status& cause) { chooser.note_gpu_failure(cause); });
    return Status();
  });
}

}  // namespace gunrar
