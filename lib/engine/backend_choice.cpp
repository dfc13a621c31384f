#include "engine/backend_choice.hpp"

#include <algorithm>
#include <cerrno>

#include "cpu/stream_decoder.hpp"

namespace gunrar {
namespace {

// These are rounded from the stage times of the benchmark workloads on the H100 host.
// Thread time on the CPU:
constexpr double kDecodeNsPerPackedByte = 6;
constexpr double kReplayNsPerPackedByte = 1.3;
constexpr double kReplayNsPerByte = 0.2;
constexpr double kOtherNsPerByte = 0.2;
constexpr double kCpuNsPerMember = 15'000;
// Elapsed time on the GPU:
constexpr double kGpuLatencyNs = 0.5e6;
constexpr double kGpuNsPerByte = 0.015;
constexpr double kGpuNsPerMember = 300;
constexpr double kDownloadNsPerByte = 0.025;
// Thread time for a key of WinZip's AES. The GPU's InputStager derives them one after another.
constexpr double kOwnKeyNs = 250'000;
// Thread time for copying between pinned and ordinary memory:
constexpr double kCopyNsPerByte = 0.15;

// Of Machine::gpu_start_ns, this much is a context's own: its workspace, pinned memory and threads.
constexpr double kWorkspaceShare = 0.125;

// A job on the CPU takes cores from the threads that feed the GPU. So while the GPU is busy, a job
// that it decodes faster goes there, unless the GPU's backlog would make it finish this much later.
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
  const double cpu_ns =
      (work.packed_bytes * kDecodeNsPerPackedByte +
       replay_ns(work.packed_bytes, work.unpacked_bytes) + work.unpacked_bytes * kOtherNsPerByte +
       host_bytes * kCopyNsPerByte + work.members * kCpuNsPerMember + work.own_keys * kOwnKeyNs) /
      threads;
  const double gpu_ns =
      work.members * kGpuNsPerMember + work.own_keys * kOwnKeyNs +
      std::max({work.unpacked_bytes * kGpuNsPerByte, host_bytes * kDownloadNsPerByte, write_ns,
                (work.packed_bytes + host_bytes) * kCopyNsPerByte / threads});
  return {cpu_ns, std::max(write_ns, upload_ns), gpu_ns};
}

}  // namespace

void Workload::add_stream(Codec codec, uint64_t packed, uint64_t unpacked, uint64_t member_count) {
  const auto packed_size = static_cast<double>(packed);
  const double size =
      unpacked == UINT64_MAX ? packed_size * kTypicalRatio : static_cast<double>(unpacked);
  packed_bytes += packed_size;
  unpacked_bytes += size;
  members += static_cast<double>(member_count);
  if (!traits_of(codec).has_parallel_replay) {
    longest_replay_ns = std::max(longest_replay_ns, replay_ns(packed_size, size));
  }
}

Choice choose_backend(const Workload& work, gunrar_destination destination,
                      const Machine& machine) {
  const Cost own = cost_of(work, destination, machine.threads);
  Workload with_followers = work;
  with_followers.packed_bytes += work.following_packed_bytes;
  with_followers.unpacked_bytes += work.following_packed_bytes * kTypicalRatio;
  const double followers =
      work.following_packed_bytes / std::max(work.packed_bytes, kFollowerBytes);
  with_followers.members += work.members * followers;
  with_followers.own_keys += work.own_keys * followers;
  const Cost all = cost_of(with_followers, destination, machine.threads);

  // Nothing is replayed until one thread has decoded the first chunk.
  const double first_chunk_ns =
      std::min(work.packed_bytes, static_cast<double>(cpu::Tuning().chunk_bytes)) *
      kDecodeNsPerPackedByte;
  const double cpu_ns =
      machine.cpu_backlog_ns +
      std::max({all.cpu_ns, all.cpu_output_ns, first_chunk_ns + work.longest_replay_ns});
  const double gpu_ns = machine.gpu_backlog_ns + kGpuLatencyNs + all.gpu_ns;
  const bool joins =
      machine.gpu_backlog_ns > 0 && own.gpu_ns < own.cpu_ns && gpu_ns < cpu_ns + kPatienceNs;
  const bool suits_gpu = gpu_ns < cpu_ns || joins;
  const double start_ns = machine.gpu_start_ns * (work.finds_cuda_started ? kWorkspaceShare : 1);
  const bool repays_start = start_ns + gpu_ns < cpu_ns;

  Choice choice;
  if (machine.gpu_started || !work.can_be_handed_over) {
    choice.gpu = machine.gpu_started ? suits_gpu : repays_start;
  } else {
    choice.awaits_gpu = suits_gpu;
    choice.starts_gpu = repays_start;
  }
  choice.backlog_ns =
      static_cast<uint64_t>(std::min(choice.gpu ? own.gpu_ns : own.cpu_ns, kMaxBacklogNs));
  return choice;
}

Choice BackendChooser::reserve(const Workload& work, gunrar_destination destination,
                               gpu::Backend& gpu, Status& fallback) {
  Machine machine = machine_;
  machine.cpu_backlog_ns = static_cast<double>(cpu_backlog_ns_);
  machine.gpu_backlog_ns = static_cast<double>(gpu_backlog_ns_);
  // Device buffers mean that the caller has paid for starting CUDA.
  machine.gpu_started =
      gpu.started() || machine.gpu_backlog_ns > 0 || destination == GUNRAR_TO_DEVICE_MEMORY;
  const Choice choice =
      prefers_gpu_ ? Choice{.gpu = true} : choose_backend(work, destination, machine);
  if (choice.starts_gpu) {
    fallback = start_gpu(gpu);
  } else if (choice.gpu && !prefers_gpu_) {
    fallback = recent_gpu_failure();
  }
  if (!fallback.ok()) {
    return {};
  }
  backlog_of(choice) += choice.backlog_ns;
  return choice;
}

void BackendChooser::release(const Choice& choice) noexcept {
  backlog_of(choice) -= choice.backlog_ns;
}

Status BackendChooser::start_gpu(gpu::Backend& gpu) noexcept {
  GUNRAR_TRY(recent_gpu_failure());
  return guarded([&] {
    // CUDA starts more slowly beside workers that take every core. On the H100 host, halving them
    // meanwhile takes 10 to 33% off `gunrar t` of 1 to 9 GB.
    gpu.start_soon(machine_.threads / 2, [this](const Status& cause) { note_gpu_failure(cause); });
  });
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
