#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace gunrar::gpu {

constexpr uint32_t blocks_for(uint64_t items, uint32_t per_block) {
  return static_cast<uint32_t>((items + per_block - 1) / per_block);
}

// Where a kernel is queued, and whether it lets all others go first, whatever that queue's urgency.
struct LaunchPlace {
  LaunchPlace(cudaStream_t queue, bool yielding = false, uint32_t shared = 0)
      : stream(queue), yields(yielding), shared_bytes(shared) {}

  cudaStream_t stream;
  bool yields;
  uint32_t shared_bytes;
};

// The thread block's `shared_bytes`, aligned to 16.
__device__ __forceinline__ uint32_t* dynamic_shared_words() {
#ifdef __CUDACC__
  extern __shared__ uint4 dynamic_shared[];
  return reinterpret_cast<uint32_t*>(dynamic_shared);
#else
  return static_cast<uint32_t*>(emulator::dynamic_shared());
#endif
}

// Asking about a kernel makes CUDA load it.
template <class... Kernels>
cudaError_t load(Kernels... kernels) {
  cudaFuncAttributes unused{};
  cudaError_t error = cudaSuccess;
  ((error = error != cudaSuccess ? error : cudaFuncGetAttributes(&unused, kernels)), ...);
  return error;
}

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
  config.dynamicSmemBytes = place.shared_bytes;
  config.stream = place.stream;
  config.attrs = &least_priority;
  config.numAttrs = place.yields ? 1 : 0;
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

}  // namespace gunrar::gpu
