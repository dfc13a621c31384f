// How the budgets of device and pinned memory are divided. Arithmetic only.
#pragma once

#include "cuda/backend.hpp"

namespace gunrar::gpu {

// How many StreamStates there are. One fewer streams can be open between waves at once.
inline constexpr size_t kStreamStates = 512;
inline constexpr size_t kDownloadBuffers = 4;

struct MemoryPlan {
  struct Sizes {
    uint64_t device, pinned;
  };
  // Tells what the two allocations come to under a plan, without the staging buffers.
  using Measure = std::function<Sizes(const MemoryPlan&)>;

  static MemoryPlan within(const Config& config, const Measure& measure);
  // The pinned memory that is set aside for the Uploader.
  static uint64_t upload_bytes(const Config& config);

  // How many of each are in flight.
  size_t wave_count = 0, counted_wave_count = 0, slab_count = 0;
  size_t lister_count = 1;    // of each front end
  size_t kept_sequences = 0;  // of one counted wave
  size_t slab_bytes = 0, slab_tokens = 0;
  size_t download_bytes = 0;  // of one download buffer
};

}  // namespace gunrar::gpu
