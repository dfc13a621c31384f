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

// Copies a mended wave's effects into the order of its output: one thread block per block.
__global__ void __launch_bounds__(kDecodeThreads)
    order_kernel(const WaveView wave, Effect* ordered) {
  const BlockRecord block = wave.blocks[blockIdx.x];
  if (blockIdx.x == 0 && threadIdx.x == 0) {
    ordered[0] = wave.effects[0];
  }
  for (uint32_t stretch = threadIdx.x; stretch < block.stretches; stretch += blockDim.x) {
    ordered[1 + block.first_stretch + stretch] = wave.effects[1 + block.first_result + stretch];
  }
}

cudaError_t scan(void* scratch, size_t& scratch_bytes, Effect* from, Effect* to, uint32_t stretches,
                 cudaStream_t stream) {
  return cub::DeviceScan::InclusiveScan(scratch, scratch_bytes, from, to, ComposeEffects(),
                                        static_cast<int>(stretches + 1), stream);
}

}  // namespace

cudaError_t scan_scratch_bytes(uint32_t max_stretches, size_t& bytes) {
  return scan(nullptr, bytes, nullptr, nullptr, max_stretches, nullptr);
}

cudaError_t scan_effects(const WaveView& wave, Effect* ordered, void* scratch, size_t scratch_bytes,
                         cudaStream_t stream) {
  const uint32_t moved_blocks = ordered != nullptr ? wave.block_count : 0;
  cudaError_t error = launch(order_kernel, moved_blocks, kDecodeThreads, stream, wave, ordered);
  if (error == cudaSuccess) {
    error = scan(scratch, scratch_bytes, moved_blocks != 0 ? ordered : wave.effects, wave.effects,
                 wave.stretch_count, stream);
  }
  return error != cudaSuccess ? error
                              : launch(totals_kernel, blocks_for(wave.stretch_count + 1, kThreads),
                                       kThreads, stream, wave);
}

cudaError_t load_scan_kernels() {
  return load(order_kernel, totals_kernel);
}

}  // namespace gunrar::gpu
