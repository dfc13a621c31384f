#include "engine/backend_choice.hpp"

#include <algorithm>
#include <cerrno>

#include "engine/job/destinations.hpp"

namespace gunrar {
namespace {

// Thread time on the CPU.
constexpr double kDecodeNsPerPackedByte = 12;
constexpr double kReplayNsPerPackedByte = 1.3;
constexpr double kReplayNsPerByte = 0.3;
constexpr double kOtherNsPerByte = 0.6;
constexpr double kCpuNsPerMember = 20'000;

// Elapsed time on the GPU.
constexpr double kGpuStartNs = 430e6;  // only for a job that cannot be handed over
constexpr double kGpuLatencyNs = 0.8e6;
constexpr double kGpuNsPerByte = 0.015;
constexpr double kGpuNsPerMember = 300;
constexpr double kDownloadNsPerByte = 0.025;
// Thread time that the GPU backend needs of the CPU, for staging.
constexpr double kCopyNsPerByte = 0.15;

// RAR 2.9's blocks have to be found. On the CPU that takes thread time. The GPU searches by itself,
// but each wave waits for one thread to chain and confirm them.
constexpr double kSearchNsPerPackedByte = 0.7;
constexpr double kConfirmNsPerPackedByte = 0.08;

// A job for the CPU takes cores from the threads that feed the GPU. So while that is at work, a job
// joins it if it is the faster, unless this much more lies ahead of the job there.
constexpr double kPatienceNs = 20e6;

// Writing one file does not get faster with more threads.
constexpr double kFileWriteNsPerByte = 0.4;
constexpr double kUploadNsPerByte = 0.2;

// A header may claim any size, and the backlogs must not overflow.
constexpr double kMaxBacklogNs = 1e12;

// A full device may have room again later, and trying costs little.
constexpr uint64_t kGpuRetryNs = 30 * kSecond;

constexpr double kTypicalRatio = 4;
// A job smaller than this says little about how many members its followers have.
constexpr double kFollowerBytes = 1e6;

double replay_ns(double packed, double unpacked) {
  return packed * kReplayNsPerPackedByte + unpacked * kReplayNsPerByte;
}

// How long work keeps each backend busy.
struct Cost {
  double cpu_ns;
  double cpu_output_ns;  // goes on beside cpu_ns
  double gpu_ns;
};

Cost cost_of(const Workload& work, gunrar_destination destination, double threads) {
  const bool to_host = destination != GUNRAR_TO_NOTHING && destination != GUNRAR_TO_DEVICE_MEMORY;
  const double host_bytes = to_host ? work.unpacked_bytes : 0;
  const double write_ns = destination == GUNRAR_TO_DIRECTORY
                              ? host_bytes * kFileWriteNsPerByte / std::min(threads, work.members)
                              : 0;
  const double upload_ns =
      destination == GUNRAR_TO_DEVICE_MEMORY ? work.unpacked_bytes * kUploadNsPerByte : 0;
  const double searched_bytes = work.has_unmarked_blocks ? work.packed_bytes : 0;
  const double search_ns = searched_bytes * kSearchNsPerPackedByte;
  const double cpu_ns =
      (search_ns + work.packed_bytes * kDecodeNsPerPackedByte +
       replay_ns(work.packed_bytes, work.unpacked_bytes) + work.unpacked_bytes * kOtherNsPerByte +
       host_bytes * kCopyNsPerByte + work.members * kCpuNsPerMember) /
      threads;
  const double gpu_ns =
      work.members * kGpuNsPerMember + searched_bytes * kConfirmNsPerPackedByte +
      std::max({work.unpacked_bytes * kGpuNsPerByte, host_bytes * kDownloadNsPerByte, write_ns,
                (work.packed_bytes + host_bytes) * kCopyNsPerByte / threads});
  return {cpu_ns, std::max(write_ns, upload_ns), gpu_ns};
}

}  // namespace

void Workload::add_stream(uint64_t packed, uint64_t unpacked, uint64_t member_count) {
  const auto packed_size = static_cast<double>(packed);
  const double size =
      unpacked == UINT64_MAX ? packed_size * kTypicalRatio : static_cast<double>(unpacked);
  packed_bytes += packed_size;
  unpacked_bytes += size;
  members += static_cast<double>(member_count);
  ++streams;
  longest_replay_ns = std::max(longest_replay_ns, replay_ns(packed_size, size));
}

Choice choose_backend(const Workload& work, gunrar_destination destination,
                      const Machine& machine) {
  const Cost own = cost_of(work, destination, machine.threads);
  Workload with_followers = work;
  with_followers.packed_bytes += work.following_packed_bytes;
  with_followers.unpacked_bytes += work.following_packed_bytes * kTypicalRatio;
  with_followers.members +=
      work.members * work.following_packed_bytes / std::max(work.packed_bytes, kFollowerBytes);
  const Cost all = cost_of(with_followers, destination, machine.threads);

  // Nothing is replayed until one thread has decoded the first chunk.
  const double first_chunk_ns =
      std::min(work.packed_bytes, static_cast<double>(machine.chunk_bytes)) *
      kDecodeNsPerPackedByte;
  const double cpu_ns =
      machine.cpu_backlog_ns +
      std::max({all.cpu_ns, all.cpu_output_ns, first_chunk_ns + work.longest_replay_ns});
  const bool pays_start = !machine.gpu_started && !work.can_be_handed_over;
  const double gpu_ns =
      (pays_start ? kGpuStartNs : 0) + machine.gpu_backlog_ns + kGpuLatencyNs + all.gpu_ns;
  const bool joins =
      machine.gpu_backlog_ns > 0 && own.gpu_ns < own.cpu_ns && gpu_ns < cpu_ns + kPatienceNs;
  const bool suits_gpu = gpu_ns < cpu_ns || joins;
  const bool gpu = suits_gpu && (machine.gpu_started || pays_start);
  const bool has_fast_output = destination == GUNRAR_TO_NOTHING || is_memory(destination);
  return {
      .gpu = gpu,
      .awaits_gpu = suits_gpu && !gpu,
      .backlog_ns = static_cast<uint64_t>(std::min(gpu ? own.gpu_ns : own.cpu_ns, kMaxBacklogNs)),
      .cpu_ns = cpu_ns - machine.cpu_backlog_ns,
      .gpu_gain_ns = has_fast_output ? cpu_ns - gpu_ns : 0};
}

Choice BackendChooser::reserve(const Workload& work, gunrar_destination destination,
                               Status& fallback) {
  Machine machine = machine_;
  machine.cpu_backlog_ns = static_cast<double>(cpu_backlog_ns_);
  machine.gpu_backlog_ns = static_cast<double>(gpu_backlog_ns_);
  // Device buffers mean that the caller has paid for starting CUDA.
  machine.gpu_started =
      is_gpu_started_() || machine.gpu_backlog_ns > 0 || destination == GUNRAR_TO_DEVICE_MEMORY;
  Choice choice = choose_backend(work, destination, machine);
  choice.gpu |= prefers_gpu_;
  choice.awaits_gpu &= !prefers_gpu_;
  fallback = choice.gpu && !prefers_gpu_ ? recent_gpu_failure() : Status();
  if (!fallback.ok()) {
    return {};
  }
  backlog_of(choice) += choice.backlog_ns;
  return choice;
}

void BackendChooser::release(const Choice& choice) noexcept {
  backlog_of(choice) -= choice.backlog_ns;
}

Status BackendChooser::recent_gpu_failure() {
  if (now_ns() >= gpu_retry_ns_) {
    return {};
  }
  const std::lock_guard lock(mutex_);
  return gpu_failure_;
}

void BackendChooser::note_gpu_failure(const Status& cause) noexcept {
  // Any other cause was the job's own, such as its dictionary.
  if (cause.code() == GUNRAR_DEVICE_FAILURE) {
    const std::lock_guard lock(mutex_);
    gpu_failure_ = cause;
    const bool is_lost = cause.error()->system_error == ENOTRECOVERABLE;
    gpu_retry_ns_ = is_lost ? UINT64_MAX : now_ns() + kGpuRetryNs;
  }
}

}  // namespace gunrar
