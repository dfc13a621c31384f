#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace gunrar::gpu {

constexpr uint32_t blocks_for(uint64_t items, uint32_t per_block) {
  return static_cast<uint32_t>((items + per_block - 1) / per_block);
}

// Where a kernel is queued, and whether it lets all others go first, whatever that queue's urgency.
struct LaunchPlace {
  LaunchPlace(cudaStream_t queue, bool yielding = false) : stream(queue), yields(yielding) {}

  cudaStream_t stream;
  bool yields;
};

// An empty grid is no error.
template <class... Parameters, class... Arguments>
cudaError_t launch(void (*kernel)(Parameters...), uint32_t blocks, uint32_t threads,
                   LaunchPlace place, const Arguments&... arguments) {
  if (blocks == 0) {
    return cudaSuccess;
  }
  cudaLaunchAttribute least_priority{};
  least_priority.id = cudaLaunchAttributePriority;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(blocks);
  config.blockDim = dim3(threads);
  config.stream = place.stream;
  config.attrs = &least_priority;
  config.numAttrs = place.yields ? 1 : 0;
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

}  // namespace gunrar::gpu
