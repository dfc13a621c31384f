// The GPU backend as the engine sees it. This header needs no CUDA Toolkit.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "base/bytes.hpp"
#include "cuda/feed.hpp"
#include "output/memory.hpp"
#include "scheduling/scheduler.hpp"

namespace gunrar::gpu {

inline constexpr uint64_t kMinWorkspace = 256 * kMiB;
inline constexpr uint64_t kMinPinnedMemory = 64 * kMiB;
// How many waves are in flight if the budgets allow. H100, `host/` benchmarks: six are 4% faster
// than three of twice the size.
inline constexpr size_t kMaxWaves = 6;
// What a wave takes of the workspace, and as much of the pinned memory.
inline constexpr uint64_t kWaveCost = 17 * kMiB;

// Places in the pipeline where a test can make the device appear to fail, or a benchmark can hold
// work back. A failure at kAllPacked, where a job is packed and no other can go on, is ignored.
enum class Checkpoint : uint8_t {
  kStart,
  kUpload,
  kAllPacked,
  kDecode,
  kResolve,
  kFinish,
  kDownload
};

struct Config {
  int device = 0;
  uint64_t workspace_bytes = 2 * kGiB;
  uint64_t dictionary_bytes = 4 * kGiB;
  uint64_t pinned_bytes = 256 * kMiB;
  // Tests shrink these to put boundaries everywhere; the budgets cap them.
  uint64_t wave_bytes = UINT64_MAX;
  uint64_t slab_bytes = UINT64_MAX;
  uint32_t tile_bytes = UINT32_MAX;
  // Waves start at this size and double, so that the later stages get work early. H100, 400 MB of
  // text to host memory: 5 to 10% faster than full waves.
  uint64_t first_wave_bytes = 4 * kMiB;
  size_t wave_count = 0;  // how many can be in flight; 0 lets the budgets decide
  // Where guessing has failed, a front end decodes up to this much of a wave on the host to find
  // its blocks. That takes longer than the wasted passes did, so wrong guesses cannot multiply the
  // work.
  size_t skimmed_bytes = 256 * kKiB;
  // A front end that cuts long blocks does so at multiples of this: a stretch for each thread.
  size_t cut_bytes = 32 * kKiB;
  // Whether the CPU can take over a job in which a front end meets something that it cannot decode.
  bool has_fallback = false;
  // How long a job waits for the dictionaries of streams that do not move.
  uint64_t stall_ns = 10 * kSecond;
  std::function<Status(Checkpoint)> on_checkpoint;
  // For tests: called for each block that is counted to confirm a guess or to mend one.
  std::function<void()> on_guessed_block;

  [[nodiscard]] Status checkpoint(Checkpoint where) const {
    return on_checkpoint ? on_checkpoint(where) : Status();
  }
  [[nodiscard]] Status check_dictionary(uint64_t bytes) const {
    if (bytes <= dictionary_bytes) {
      return {};
    }
    return {GUNRAR_LIMIT_EXCEEDED, "the dictionary of " + std::to_string(bytes / kMiB) +
                                       " MiB is over the device's budget for it"};
  }
};

inline Status no_path_for(const std::string& method) {
  return {GUNRAR_UNSUPPORTED, method + " has no GPU path; use the auto or cpu backend"};
}

class Backend {
 public:
  // Its feeds must have ended.
  virtual ~Backend() = default;

  // Starts CUDA and takes the workspace, unless that has been done. The first feed does so too.
  virtual Status start() = 0;
  // The same on a thread of its own, which calls `on_failure` if it fails. It does nothing while an
  // earlier call is still at it. Meanwhile so many fewer workers run, but one always does.
  virtual void start_soon(unsigned spared_threads,
                          std::function<void(const Status&)> on_failure) = 0;
  [[nodiscard]] virtual bool started() const = 0;
  // Checks that `buffers` are memory of the device, and notes the work queued so far on
  // `cuda_stream`. The backend outlives the result, and need not have started.
  virtual Result<std::unique_ptr<DeviceMemory>> open_device_memory(
      void* cuda_stream, std::span<const gunrar_buffer> buffers) = 0;
  // For a queue of compressed streams. Work starts when the feed is first woken. It keeps `job`
  // alive until it has ended, and then calls its backend_finished().
  virtual std::shared_ptr<Feed> make_feed(std::shared_ptr<JobLink> job, StreamQueue& streams,
                                          InputStager* stager) = 0;
};

// Touches nothing of CUDA.
std::unique_ptr<Backend> make_backend(const Config& config, Scheduler& scheduler);
// False if the library was built without CUDA.
bool compiled_in();
// Whether any backend of this process has started on that device, and is still there.
bool is_any_started_on(int device);

Status describe_device(int device, gunrar_device_info& info);

Result<void*> allocate_for_caller(int device, uint64_t size);
Status zero_for_caller(int device, std::span<const gunrar_buffer> ranges);
Status copy_for_caller(int device, std::span<const Copy> copies);
void free_for_caller(int device, void* memory) noexcept;
void recycle_for_caller(int device, void* memory) noexcept;

}  // namespace gunrar::gpu
