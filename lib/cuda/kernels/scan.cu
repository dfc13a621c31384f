// Gives every stretch its true state. No segments are needed: a stream's first stretch inherits
// nothing, so its effect replaces whatever came before.

#include <cub/device/device_scan.cuh>

#include "cuda/kernels/launch.cuh"
#include "cuda/kernels/stages.hpp"

namespace gunrar::gpu {
namespace {

constexpr uint32_t kThreads = 256;

// The host plans with the totals, so they are packed to cross PCIe alone.
__global__ void __launch_bounds__(kThreads) totals_kernel(const WaveView wave) {
  const uint32_t index = blockIdx.x * kThreads + threadIdx.x;
  if (index <= wave.stretch_count) {
    const Effect& state = wave.effects[index];
    wave.totals[index] = {state.bytes, state.tokens, state.filters};
  }
}

cudaError_t scan(void* scratch, size_t& scratch_bytes, Effect* effects, uint32_t stretches,
                 cudaStream_t stream) {
  return cub::DeviceScan::InclusiveScan(scratch, scratch_bytes, effects, effects, ComposeEffects(),
                                        static_cast<int>(stretches + 1), stream);
}

}  // namespace

cudaError_t scan_scratch_bytes(uint32_t max_stretches, size_t& bytes) {
  return scan(nullptr, bytes, nullptr, max_stretches, nullptr);
}

cudaError_t scan_effects(const WaveView& wave, void* scratch, size_t scratch_bytes,
                         cudaStream_t stream) {
  const cudaError_t error = scan(scratch, scratch_bytes, wave.effects, wave.stretch_count, stream);
  return error != cudaSuccess ? error
                              : launch(totals_kernel, blocks_for(wave.stretch_count + 1, kThreads),
                                       kThreads, stream, wave);
}

}  // namespace gunrar::gpu
